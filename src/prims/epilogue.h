/* The host's side of cl/common/epilogue.cl. */
#ifndef CLDF_PRIMS_EPILOGUE_H
#define CLDF_PRIMS_EPILOGUE_H

#include "runtime/call.h"

/* The arguments for EPILOGUE_PARAMS: the output's span, and a pointer to the bias's view, which
 * need not be present. */
#define CLDF_EPILOGUE_ARGS(output, bias)                                                           \
    CLDF_SPAN(output), CLDF_SPAN((bias)->span), CLDF_LONG((bias)->stride[0]),                      \
        CLDF_INT((bias)->present)

#endif
