executable('imitate', 'imitate.c', '../knobs.c', '../stub_backend.c',
  dependencies: verify_dep,
  build_by_default: false,
)
