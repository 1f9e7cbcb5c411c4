#include "canary/report/notes.h"

#include "base/text.h"

json_t *notes_add(json_t *notes, const char *text, const char *subject)
{
    json_t *note = json_ensure(notes, text, json_object), *other;
    json_t *subjects = json_ensure(note, "of", json_array);
    AUTO_FREE char *printable = text_printable(subject);
    size_t index;
    if (!json_array_size(subjects))
        json_put_text(note, "text", text);
    json_array_foreach (subjects, index, other)
        if (text_equal(json_string_value(other), printable))
            return note;
    json_add_text(subjects, subject);
    return note;
}

json_t *notes_list(json_t *notes)
{
    json_t *list = json_array(), *note;
    const char *text;
    json_object_foreach (notes, text, note)
        json_array_append(list, note);
    return list;
}
