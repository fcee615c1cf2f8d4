#include "daemon/build/rows/sketch.h"

#include <math.h>

double sketch_estimate(const struct sketch *sketch)
{
    const double registers = SKETCH_REGISTERS;
    double sum = 0;
    unsigned unused = 0;
    for (size_t i = 0; i < SKETCH_REGISTERS; i++) {
        sum += 1.0 / (double)(UINT64_C(1) << sketch->ranks[i]);
        unused += !sketch->ranks[i];
    }
    double estimate = 0.7213 * registers * registers / sum;
    /* For few keys, the share of unused registers says more. */
    return unused && estimate < 2.5 * registers ? registers * log(registers / unused) : estimate;
}
