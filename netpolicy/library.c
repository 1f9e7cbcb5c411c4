#include "netpolicy/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_find(const char *library, const char *name, void *function, struct error *error)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (!symbol)
        return fail(error, "%s. Install %s", dlerror(), library);
    memcpy(function, &symbol, sizeof symbol);
    return true;
}
