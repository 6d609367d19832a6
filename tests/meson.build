# The functions that shim.c stands before. One that is missing here fails to link.
wrapped = [
  'calloc', 'cldf_library_find', 'clBuildProgram', 'clCreateBuffer',
  'clCreateCommandQueue', 'clCreateContext', 'clCreateKernel', 'clCreateProgramWithBinary',
  'clCreateProgramWithSource', 'clEnqueueBarrierWithWaitList', 'clEnqueueMarkerWithWaitList',
  'clEnqueueNDRangeKernel', 'clGetCommandQueueInfo', 'clGetContextInfo', 'clGetDeviceIDs',
  'clGetDeviceInfo', 'clGetEventInfo', 'clGetKernelWorkGroupInfo', 'clGetMemObjectInfo',
  'clGetPlatformIDs', 'clGetPlatformInfo', 'clGetProgramBuildInfo', 'clGetProgramInfo',
  'clReleaseCommandQueue', 'clReleaseContext', 'clReleaseEvent', 'clReleaseKernel',
  'clReleaseMemObject', 'clReleaseProgram', 'clRetainCommandQueue', 'clRetainContext',
  'clRetainEvent', 'clRetainMemObject', 'clSetKernelArg', 'free', 'malloc', 'realloc', 'strdup',
]

suite = executable('suite',
  'fixture.c',
  'knobs.c',
  'main.c',
  'shim.c',
  'stub_backend.c',
  'test_arguments.c',
  'test_atomics.c',
  'test_calculus.c',
  'test_checker.c',
  'test_engines.c',
  'test_events.c',
  'test_faults.c',
  'test_field_cases.c',
  'test_fused.c',
  'test_halo.c',
  'test_kernels.c',
  'test_large_products.c',
  'test_load.c',
  'test_memory.c',
  'test_paths.c',
  'test_plans.c',
  'test_pointers.c',
  'test_recordings.c',
  'test_resources.c',
  'test_scale.c',
  'test_selection.c',
  'test_self_test.c',
  'test_semantics.c',
  'test_subgroup.c',
  'test_threads.c',
  'test_variants.c',
  'test_wgmma.c',
  link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
  dependencies: [verify_dep, check_dep],
)

# A suite of main.c, its profile if any, and the CI stages that run it beside the plain one.
# tools/test leaves out the variants.
foreach run : [
  [['quick-cases'], ['sanitize']],
  [['quick-cases', 'small,aligned'], ['variants']],
  [['random-cases', 'aligned'], []],
  [['tensor-cases', 'sm90'], []],
  [['fact-cases'], ['variants']],
  [['knob-cases'], ['variants']],
  [['knobs'], []],
  [['fused'], ['variants']],
  [['halo'], ['variants']],
  [['halo-choice'], ['sanitize']],
  [['tiny-cases', 'exact'], ['oclgrind']],
  [['tiny-cases', 'exact,gpu'], ['oclgrind']],
  [['wgmma', 'sm90,large226,aligned'], ['variants']],
  [['semantics'], []],
  [['field-cases'], []],
  [['field-cases', 'gpu'], []],
  [['large-products'], []],
  [['calculus'], []],
  [['faults'], ['sanitize']],
  [['fallback'], ['sanitize']],
  [['events'], ['sanitize']],
  [['resources'], ['sanitize']],
  [['memory'], ['sanitize']],
  [['plans'], ['sanitize', 'threads']],
  [['svm'], ['sanitize']],
  [['usm'], ['sanitize']],
  [['recordings'], ['sanitize']],
  [['self-test'], ['sanitize']],
  [['selection'], ['sanitize']],
  [['engines'], ['sanitize']],
  [['kernels'], []],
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

test('tiny-halo', suite, args: ['tiny-halo', 'exact'], suite: ['core', 'variants', 'oclgrind'],
  timeout: 900, env: {'OCLGRIND_LOCAL_MEM_SIZE': '262144'})
test('tiny-wgmma', suite, args: ['tiny-wgmma', 'exact,sm90,large226'],
  suite: ['core', 'variants', 'oclgrind'], timeout: 900, env: {'OCLGRIND_LOCAL_MEM_SIZE': '262144'})

# PoCL takes three times as long to optimise the software models as to build and run them plainly.
unoptimised = {'POCL_EXTRA_BUILD_FLAGS': '-cl-opt-disable'}
test('subgroup', suite, args: ['subgroup', 'aligned'], suite: ['core', 'variants'], timeout: 900,
  env: unoptimised)
test('tiny-subgroup', suite, args: ['tiny-subgroup', 'exact'],
  suite: ['core', 'variants', 'oclgrind'], timeout: 900, env: unoptimised)
