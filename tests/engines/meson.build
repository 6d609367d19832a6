rigged_cli = executable('rigged_cldeform', 'rigging.c',
  objects: cldeform_cli.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=timing_calls,--wrap=cldf_source_expand',
  dependencies: verify_dep,
)
test('engine-switch', find_program('switch.sh'), args: rigged_cli, suite: 'variants', timeout: 900)
