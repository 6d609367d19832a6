/* The file names of the libraries that are loaded at run time. */
#ifndef CLDF_OS_LIBRARIES_H
#define CLDF_OS_LIBRARIES_H

#if defined(_WIN32)
#define CLDF_CLBLAST_LIBRARY "clblast.dll"
#elif defined(__APPLE__)
#define CLDF_CLBLAST_LIBRARY "libclblast.1.dylib"
#elif defined(__ANDROID__)
#define CLDF_CLBLAST_LIBRARY "libclblast.so"
#else
#define CLDF_CLBLAST_LIBRARY "libclblast.so.1"
#endif

#ifdef _WIN32
#define CLDF_CUDA_LIBRARY "nvcuda.dll"
/* NVIDIA's own DLL lies in a folder of the driver store, which only the ICD loader knows. */
#define CLDF_NVIDIA_OPENCL_LIBRARY "OpenCL.dll"
#else
#define CLDF_CUDA_LIBRARY "libcuda.so.1"
#define CLDF_NVIDIA_OPENCL_LIBRARY "libnvidia-opencl.so.1"
#endif

#endif
