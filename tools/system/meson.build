system_source = files(os_source)
if on_windows
  system_dep = cc.find_library('shlwapi')
  system_resources = import('windows').compile_resources('utf8.rc',
    depend_files: 'utf8.manifest',
    include_directories: include_directories('.'),
  )
else
  system_dep = dependency('iconv')
  system_resources = []
endif
