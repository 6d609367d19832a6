cldeform_cli = executable('cldeform',
  files('bench.c', 'bench_json.c', 'buffers.c', 'check.c', 'files.c', 'info.c',
    'layers.c', 'main.c', 'messages.c', 'npy.c', 'options.c', 'proof.c',
    'redact.c', 'report.c', 'run.c', 'run_files.c', 'session.c',
    'table.c', 'timing.c', 'tune.c', 'tuner.c', 'workers.c', 'workload.c'),
  system_resources,
  dependencies: verify_dep,
  install: install_c_library,
)
