wrapped = []
foreach line : fs.read('shim.c').split('\nWRAP_')
  if not line.startswith('#')
    wrapped += '-Wl,--wrap=' + line.split('(')[1].split(',')[0].split(')')[0]
  endif
endforeach

suite = executable('suite',
  'fixture.c',
  'main.c',
  'shim.c',
  'test_arguments.c',
  'test_atomics.c',
  'test_calculus.c',
  'test_checker.c',
  'test_events.c',
  'test_faults.c',
  'test_field_cases.c',
  'test_large_products.c',
  'test_load.c',
  'test_paths.c',
  'test_resources.c',
  'test_scale.c',
  'test_selection.c',
  'test_semantics.c',
  'test_threads.c',
  link_args: wrapped,
  dependencies: [verify_dep, check_dep],
)

# A suite of main.c, its profile if any, and the CI stages that run it beside the plain one.
foreach run : [
  [['quick-cases'], ['sanitize']],
  [['quick-cases', 'small'], []],
  [['random-cases'], []],
  [['tensor-cases', 'emulated'], []],
  [['tiny-cases', 'exact'], ['oclgrind']],
  [['tiny-cases', 'exact,gpu'], ['oclgrind']],
  [['semantics'], []],
  [['field-cases'], []],
  [['large-products'], []],
  [['calculus'], []],
  [['faults'], ['sanitize']],
  [['fallback'], ['sanitize']],
  [['events'], ['sanitize']],
  [['resources'], ['sanitize']],
  [['selection'], ['sanitize']],
  [['threads'], ['sanitize', 'threads']],
  [['load'], []],
  [['swap-atomics'], []],
  [['native-atomics'], ['sanitize']],
  [['arguments'], ['sanitize']],
  [['checker'], ['sanitize']],
  [['scale'], []],
]
  name = '-'.join(run[0]).replace(',', '-')
  test(name, suite, args: run[0], suite: ['core'] + run[1], timeout: 900)
endforeach

if get_option('tools')
  # Title, whether the command must fail, and its options.
  foreach run : [
    ['in-two-processes', false, ['--quick', '--op', 'max-pool', '--dtype', 'f32', '--jobs', '2']],
    ['replays-a-case', false, ['--path', 'neutral', '--case', 'n=2 c=16 in=9x11 pad=1 seed=5']],
    ['fails-with-a-failed-case', true, ['--scratch-limit', '9', '--case', 'n=2 c=16 in=9x11']],
    ['fails-if-nothing-ran', true, ['--path', 'direct', '--case', 'c=16 in=9x11']],
  ]
    test('check-' + run[0], cldeform_cli, args: ['check'] + run[2], should_fail: run[1],
      env: {'CLDEFORM_CACHE_DIR': ''}, suite: 'core', timeout: 900)
  endforeach
endif
