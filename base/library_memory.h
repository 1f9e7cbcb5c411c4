/* Libraries report a failed allocation as they report bad input, which would make a verdict wrong.
 */
#pragma once

/* Has Jansson and OpenSSL end the process when memory runs out, as xalloc does. Call it first. */
void library_memory_guard(void);
