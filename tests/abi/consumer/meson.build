project('consumer', 'c')
executable('snippet', 'snippet.c',
  dependencies: dependency('cldeform', fallback: 'cldeform'),
  install: true,
)
