#pragma once

/* Says on standard error what is happening now. */
void progress(const char *text);
