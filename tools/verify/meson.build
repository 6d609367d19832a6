# The reference, the checker and the operators' descriptions, for the command and the tests.
verify_library = static_library('verify',
  files('../operators/dcn.c', '../operators/deform_attn.c', '../operators/deform_conv.c',
    '../operators/max_pool.c', '../operators/sampler.c'),
  files('allocate.c', 'case.c', 'case_list.c', 'compare.c', 'draw.c', 'field.c', 'geometry.c',
    'layout.c', 'problem.c', 'profile.c', 'random_case.c', 'rng.c', 'runner.c', 'scalar.c',
    'session.c', 'stage.c', 'trial.c'),
  system_source,
  include_directories: include_directories('..'),
  dependencies: [cldeform_internal_dep, system_dep],
)

verify_dep = declare_dependency(
  link_with: verify_library,
  include_directories: include_directories('..'),
  dependencies: [cldeform_internal_dep, system_dep],
)
