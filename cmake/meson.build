# The package for CMake's find_package. Meson's own module would make the build need CMake.

# The way from the libraries to the header is relative, so that an install can move.
libdir = get_option('libdir')
includedir = get_option('prefix') / get_option('includedir')
if not fs.is_absolute(libdir) and not fs.is_absolute(get_option('includedir'))
  includedir = get_option('includedir')
  foreach part : libdir.split('/')
    includedir = part in ['', '.'] ? includedir : '..' / includedir
  endforeach
endif

foreach name : ['cldeformConfig.cmake', 'cldeformConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'includedir': includedir,
      'major': meson.project_version().split('.')[0],
      'version': meson.project_version(),
    },
    install_dir: libdir / 'cmake' / 'cldeform',
  )
endforeach
