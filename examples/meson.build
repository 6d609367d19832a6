planned_network = executable('planned_network', 'planned_network.c',
  dependencies: [cldeform_dep, m_dep],
)
if build_tests
  test('planned-network', planned_network, suite: ['core', 'sanitize'], timeout: 300)
endif

stb_dep = dependency('stb', required: false, include_type: 'system')
if stb_dep.found()
  executable('undo_warp', 'undo_warp.c', 'picture.c',
    dependencies: [cldeform_dep, stb_dep, m_dep],
    build_by_default: false,
  )
endif
