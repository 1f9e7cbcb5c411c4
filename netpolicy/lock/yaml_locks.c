/* The locks that are YAML. pnpm may put a document for its own packages before the project's. */
#include "netpolicy/lock/load.h"

static bool read_document(struct reading *reading, const struct node *root, struct error *error)
{
    bool yarn = node_get(root, "__metadata");
    if (!yarn && !node_get(root, "lockfileVersion"))
        return fail_at(error, root, "this YAML is no lock of pnpm's or Yarn's. " LOCK_BY_LEARNING);
    if (!(yarn ? lock_read_berry : lock_read_pnpm)(reading, root, error))
        return false;
    reading_add_urls(reading, root);
    reading_begin_registries(reading, "npm");
    return true;
}

bool lock_read_yaml(struct reading *reading, struct buffer *text, struct error *error)
{
    AUTO_NODE struct node documents = {0};
    if (!document_parse_foreign(&documents, reading->file, text->data, text->length, NULL, error))
        return false;
    for (size_t i = 0; i < documents.count; i++) {
        const struct node *root = &documents.items[i];
        if ((i == 0 || root->kind != NODE_EMPTY) && !read_document(reading, root, error))
            return false;
    }
    return true;
}
