# run.sh builds these, with clang.
foreach name, sources : {
  'arguments': files('../stub_backend.c'),
  'cache_entry': [],
  'layer_file': files('../../tools/cli/layers.c', '../../tools/cli/table.c'),
  'npy_file': files('../../tools/cli/npy.c'),
  'tuning_file': [],
}
  executable(name, name + '.c', sources,
    link_args: '-fsanitize=fuzzer',
    dependencies: verify_dep,
    build_by_default: false,
  )
endforeach
