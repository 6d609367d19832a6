/* One problem of any operator, and the one grammar that describes it. The same fields, under the
 * same names, are the columns of a layer file, the flags of `run`, and the words of a case's text:
 *
 *     op=deform-conv dtype=f16 n=2 c=6 k=4 in=7x9 kernel=3x2 pad=1 groups=2 layout=nhwc
 *
 * A field that is left out has its default. A single number stands for every axis. */
#ifndef VERIFY_CASE_H
#define VERIFY_CASE_H

#include "cldeform.h"

#include <stdbool.h>

enum { VERIFY_OP_COUNT = 4, VERIFY_MAX_LEVELS = 16, VERIFY_NO_INDICES = 12 };

enum verify_layout {
    VERIFY_DENSE,         /* Last axis fastest. */
    VERIFY_CHANNELS_LAST, /* DCN and attention are so already. */
    VERIFY_MIXED,         /* Each tensor draws one of those two. */
    VERIFY_STRIDED,       /* Axes in any order, with gaps, and some of them backwards. */
    VERIFY_BROADCAST      /* Operands have a zero stride, and grad_output has nothing else. */
};

/* Where the samples fall. For pooling, EXTREME puts bad indices into the backward call. */
enum verify_offsets {
    VERIFY_NEAR,      /* Displaced by noise with a standard deviation of 1 pixel. */
    VERIFY_ZERO,      /* Not displaced. */
    VERIFY_SPREAD,    /* Anywhere in the image, or just outside. */
    VERIFY_INTEGER,   /* On pixel centres, including -1 and the size. */
    VERIFY_PILE,      /* All in one cell. */
    VERIFY_EXTREME,   /* Some are huge or infinite. */
    VERIFY_NAN,       /* Two are NaN. */
    VERIFY_NOISE_2,   /* As NEAR, with 2 pixels, */
    VERIFY_NOISE_16,  /* or 16. */
    VERIFY_SMOOTH,    /* Waves of 3 pixels, about 100 pixels long. */
    VERIFY_ONE_PIXEL, /* All at one point. */
    VERIFY_SCRAMBLED  /* As NOISE_2, but an encoder's queries lie anywhere, as a decoder's do. */
};

enum verify_values {
    VERIFY_NORMAL,
    VERIFY_TIES,      /* The input takes a few values only: for integers, the type's ends. */
    VERIFY_NONFINITE, /* Some of the input, and of a residual, is infinite or NaN. */
    VERIFY_TINY       /* Two thirds of the input would be subnormal in f16. */
};

/* Integers are all int64_t, so that one table reads and writes them. */
typedef struct verify_case {
    int64_t op, dtype;
    int64_t offset_f32, mask_f32; /* Whether that tensor is F32 beside 16-bit data. */
    int64_t bias_f32, grads_f32;  /* Likewise the bias, and the gradients of weight and bias. */
    int64_t batch, channels;
    int64_t filters;       /* 0: as many as channels. */
    int64_t groups;        /* Weight groups, DCN's groups or attention's heads. */
    int64_t offset_groups; /* Convolution. */
    int64_t in[3];         /* The first entries apply; the rest are 0. */
    int64_t kernel[3], stride[3], dilation[3], pad[3];
    int64_t pad_end[3];                         /* -1: as pad. */
    int64_t mask, bias;                         /* Convolution. */
    int64_t sigmoid_mask, residual, activation; /* Convolution, which then has no backward. */
    double clamp_low, clamp_high, negative_slope;
    int64_t ceil, indices;                          /* Pooling; a type or VERIFY_NO_INDICES. */
    int64_t packed, remove_center;                  /* DCN. */
    double offset_scale;                            /* DCN. */
    int64_t queries, levels[2 * VERIFY_MAX_LEVELS]; /* Heights and widths; the rest are 0. */
    int64_t points[VERIFY_MAX_LEVELS];              /* One number for all levels, or one each. */
    int64_t softmax, references; /* Attention; 0, or the 2 or 4 numbers of one. */
    int64_t zero_slope;          /* CLDF_ZERO_SLOPE_AT_MINUS_ONE. */
    int64_t grads;   /* Bit s asks for the gradient of operand s: i, o, m, w and b in text. */
    int64_t layout;  /* A verify_layout. */
    int64_t shift;   /* Elements by which every tensor misses an aligned address. */
    int64_t offsets; /* A verify_offsets. */
    int64_t values;  /* A verify_values. */
    int64_t deterministic, tf32;
    int64_t planned; /* Calls go through plans, with packed weights where they can. */
    int64_t squeeze; /* Divides the scratch that the call would like, as far as the path allows. */
    int64_t tuning;  /* 0: the device's own choices. Otherwise choice tuning - 1 of every knob. */
    int64_t units;   /* Compute units, which decide how sums are split. 0: the real ones. */
    int64_t seed;
    /* Other ways to give in, channels, packed and offset_scale, for verify_case_settle. */
    int64_t extents[3], head_width, version, scale_percent;
} verify_case;

typedef struct verify_field {
    const char *name; /* As a column, a flag and a key in JSON. */
    size_t offset, size;
    enum verify_field_kind {
        VERIFY_NUMBER,
        VERIFY_SWITCH,
        VERIFY_WORD,    /* An index into words. */
        VERIFY_LETTERS, /* A bit for each letter of words[0]. */
        VERIFY_REAL,    /* Above 0, unless least is negative. Then it may be infinite too. */
        VERIFY_SIZES,   /* As many numbers as are given, then zeros. */
        VERIFY_PAIRS,   /* The same, in pairs. */
        VERIFY_AXES     /* One number per axis, or one for all. */
    } kind;
    int64_t least, fallback;
    const char *const *words;
    const char *brief; /* If set, its name in a case's text; "" for one that is not printed. */
    const char *help;  /* For a flag. */
} verify_field;

enum { VERIFY_MAX_FIELDS = 64 };
/* These end with NULL. */
extern const verify_field verify_fields[];
extern const char *const verify_dtype_words[], *const verify_layout_words[];
extern const char *const verify_offset_words[];

/* By either name. Any letter case goes, and a space or a hyphen may stand for an underscore. */
const verify_field *verify_field_named(const char *name);
/* names has spaces between them. */
bool verify_field_is_in(const verify_field *field, const char *names);
/* Finds `length` characters of text among words, in any letter case. A failure lists the words. */
cldf_status verify_word_read(const char *const *words, const char *text, size_t length,
                             int64_t *index);
/* axes is the number of spatial axes, or 0 if unknown. A failure's message says what text must
 * be, as in "0 or 1". */
cldf_status verify_field_read(const verify_field *field, const char *text, int axes,
                              verify_case *test);
/* Points at the field's integers, and returns how many of them apply. */
int verify_field_values(const verify_field *field, const verify_case *test, const int64_t **values);

verify_case verify_case_default(void);
/* Layer files and `run` start from PyTorch's defaults instead. */
verify_case verify_case_of_layer(int64_t op);
/* Call after the last field is read. */
cldf_status verify_case_settle(verify_case *test);
/* Later fields override earlier ones. Checks the syntax, not whether the sizes fit together. */
cldf_status verify_case_parse(const char *text, verify_case *test);

typedef struct verify_case_text {
    char text[1024];
} verify_case_text;
/* The text replays the case exactly. */
verify_case_text verify_case_format(const verify_case *test);

/* Such as "deform-conv". */
const char *verify_op_name(int64_t op);
int verify_case_axes(const verify_case *test);
int verify_case_levels(const verify_case *test);
/* Whether it has an option that only the forward takes. */
bool verify_case_is_fused(const verify_case *test);
/* The flags of its cldf_launch. */
uint32_t verify_case_flags(const verify_case *test);

#endif
