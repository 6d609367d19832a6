library_sources = files(
  'base/dtype.c',
  'base/error.c',
  'base/growable.c',
  'engines/tile.c',
  'ops/aggregation.c',
  'ops/catalog.c',
  'ops/dcn/api.c',
  'ops/deform_attn/api.c',
  'ops/deform_conv/api.c',
  'ops/deform_conv/cpu/backward.c',
  'ops/deform_conv/cpu/layer.c',
  'ops/deform_conv/cpu/path.c',
  'ops/deform_conv/cpu/weights.c',
  'ops/deform_conv/direct/path.c',
  'ops/deform_conv/paths.c',
  'ops/deform_conv/portable/path.c',
  'ops/deform_conv/position_sums.c',
  'ops/deform_conv/problem.c',
  'ops/deform_conv/tiled/backward.c',
  'ops/deform_conv/tiled/choices.c',
  'ops/deform_conv/tiled/forward.c',
  'ops/deform_conv/tiled/fused_scatter.c',
  'ops/deform_conv/tiled/paths.c',
  'ops/deform_conv/tiled/product.c',
  'ops/deform_conv/weights.c',
  'ops/dispatch.c',
  'ops/max_pool/api.c',
  'ops/max_pool/channels_first.c',
  'ops/max_pool/channels_last.c',
  'ops/max_pool/kernel.c',
  'ops/max_pool/paths.c',
  'ops/max_pool/portable.c',
  'ops/max_pool/problem.c',
  'ops/max_pool/tile_choices.c',
  'ops/max_pool/tiled.c',
  'prims/fill.c',
  'prims/image.c',
  'prims/matmul.c',
  'prims/scan.c',
  'prims/window.c',
  'runtime/bind.c',
  'runtime/cache_entry.c',
  'runtime/call.c',
  'runtime/context.c',
  'runtime/device.c',
  'runtime/device_select.c',
  'runtime/disk_cache.c',
  'runtime/opencl_error.c',
  'runtime/overlap.c',
  'runtime/program.c',
  'runtime/scratch.c',
  'runtime/source.c',
  'runtime/tuning.c',
  'runtime/tuning_file.c',
  'runtime/view.c',
  'sampling/aggregate.c',
  'sampling/anchors.c',
  'sampling/backward.c',
  'sampling/batches.c',
  'sampling/budget.c',
  'sampling/coordinates.c',
  'sampling/gather.c',
  'sampling/index.c',
  'sampling/limits.c',
  'sampling/sampler.c',
)

embedded_sources = custom_target('embedded_sources',
  output: 'embedded_sources.c',
  depfile: 'embedded_sources.d',
  command: [
    find_program('runtime/embed.py'), meson.project_source_root() / 'cl', '@OUTPUT@', '@DEPFILE@',
  ],
)

library_deps = [opencl_dep, clblast_dep, threads_dep, m_dep]

cldeform_libraries = both_libraries('cldeform', library_sources, embedded_sources,
  c_args: '-DCLDF_BUILDING_SHARED',
  gnu_symbol_visibility: 'hidden',
  include_directories: internal_includes,
  dependencies: library_deps,
  version: meson.project_version(),
  soversion: '1',
  install: install_c_library,
)
cldeform_shared = cldeform_libraries.get_shared_lib()
cldeform_static = cldeform_libraries.get_static_lib()

# For the command line and the tests, which use internal headers and symbols.
cldeform_internal_dep = declare_dependency(
  link_with: cldeform_static,
  include_directories: internal_includes,
  dependencies: library_deps,
)

cldeform_dep = declare_dependency(
  link_with: get_option('default_library') == 'static' ? cldeform_static : cldeform_shared,
  include_directories: public_includes,
  dependencies: opencl_dep,
)
meson.override_dependency('cldeform', cldeform_dep)

if install_c_library
  install_headers('../include/cldeform.h')
  import('pkgconfig').generate(cldeform_libraries,
    name: 'cldeform',
    description: 'Deformable convolution, its relatives and max pooling on OpenCL',
    requires: opencl_dep,
  )
endif
