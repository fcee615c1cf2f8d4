/* Arrow's values, spelled as keys. The thread's locale must be "C". */
#pragma once

#include "client/python/native/arrow_input.h"

/* NaN is how pandas says null. */
bool arrow_is_nan(const struct arrow_value *value);

/* For any value but a text, a struct or a list. A number has no needless zeros. */
void arrow_spell(struct buffer *out, const struct arrow_value *value);

/* For any value but a struct or a list; NULL is null. */
void arrow_spell_json(struct buffer *out, const struct arrow_value *value);
