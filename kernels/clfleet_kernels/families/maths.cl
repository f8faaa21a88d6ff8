// Each work-item adds up a built-in's results for COUNT consecutive arguments.

#define SUM_OF(name, expression)                                                           \
    kernel void name(global const float *xs, global const float *ys, global float *sums) { \
        const size_t me = get_global_id(0);                                                \
        float sum = 0;                                                                     \
        _Pragma("unroll") for (int k = 0; k < COUNT; k++) {                                \
            const float x = xs[me + k], y = ys[me + k];                                    \
            sum += expression;                                                             \
        }                                                                                  \
        sums[me] = sum;                                                                    \
    }

SUM_OF(of_sin, sin(x))
SUM_OF(of_exp, exp(x))
SUM_OF(of_log, log(x))
SUM_OF(of_pow, pow(x, y))
SUM_OF(of_sqrt, sqrt(x))
SUM_OF(of_divide, x / y)
