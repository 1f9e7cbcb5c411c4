#include "canary/report/progress.h"

#include "base/text.h"

#include <stdio.h>

void progress(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    fprintf(stderr, "canary: %s\n", printable);
}
