#include "helper/base/yaml.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "helper/base/buf.h"
#include "helper/base/library.h"
#include "helper/base/texts.h"

#define MERGE_KEY "<<"

static struct {
    __typeof__(yaml_parser_initialize) *initialize;
    __typeof__(yaml_parser_set_input_string) *set_input;
    __typeof__(yaml_parser_parse) *parse;
    __typeof__(yaml_parser_delete) *delete_parser;
    __typeof__(yaml_event_delete) *delete_event;
} libyaml;

/* An alias is a node that shares its text and its items with the anchor's. */
struct node {
    struct yaml value;
    struct node *later; /* all nodes in the order of their making, from the root */
    char *text;
    char *anchor; /* set once the node is complete, so nothing can contain itself */
    size_t nodes; /* with all that it contains */
    size_t bytes;
    size_t height;
};

struct reader {
    const char *name;
    const char *source;
    struct error *error;
    yaml_parser_t parser;
    yaml_event_t event;
    struct node *root;
    struct node *last;
    size_t nodes;
    size_t bytes;
};

static int load_libyaml(struct error *error)
{
    static const char *const sonames[] = {"libyaml-0.so.2", NULL};
    static const struct library_symbol symbols[] = {
        {"yaml_parser_initialize", &libyaml.initialize},
        {"yaml_parser_set_input_string", &libyaml.set_input},
        {"yaml_parser_parse", &libyaml.parse},
        {"yaml_parser_delete", &libyaml.delete_parser},
        {"yaml_event_delete", &libyaml.delete_event},
    };
    return libyaml.delete_event ? 0 : library_load(sonames, symbols, COUNT_OF(symbols), error);
}

int yaml_refuse(struct error *error, const char *name, size_t line, const char *format, ...)
{
    AUTO_BUF text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    return error_set(error, EINVAL, "%s:%zu: %s", name, line, buf_text(&text));
}

static size_t event_line(const struct reader *reader)
{
    return reader->event.start_mark.line + 1;
}

static int refuse_event(const struct reader *reader, const char *problem)
{
    return yaml_refuse(reader->error, reader->name, event_line(reader), "%s", problem);
}

static int refuse_syntax(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += reader->source[i] == '\n';
        return yaml_refuse(reader->error, reader->name, line, "%s (save the file as UTF-8 text)",
                           problem);
    }
    AUTO_FREE char *context = parser->context ? text_format(" %s from line %zu", parser->context,
                                                            parser->context_mark.line + 1)
                                              : NULL;
    return yaml_refuse(reader->error, reader->name, parser->problem_mark.line + 1,
                       "this is not YAML: %s%s (indent with spaces, and put quotes round text "
                       "that has braces or ': ')",
                       problem, context ? context : "");
}

static int advance(struct reader *reader)
{
    libyaml.delete_event(&reader->event);
    return libyaml.parse(&reader->parser, &reader->event) ? 0 : refuse_syntax(reader);
}

static struct node *new_node(struct reader *reader)
{
    struct node *node = memory_new(sizeof *node);
    *(reader->last ? &reader->last->later : &reader->root) = node;
    reader->last = node;
    return node;
}

static int count(struct reader *reader, size_t nodes, size_t bytes)
{
    reader->nodes += nodes;
    reader->bytes += bytes;
    if (reader->nodes <= YAML_MAX_NODES && reader->bytes <= YAML_MAX_BYTES)
        return 0;
    return yaml_refuse(reader->error, reader->name, event_line(reader),
                       "the file can have at most %d keys and values, and %d bytes, with its "
                       "aliases written out",
                       YAML_MAX_NODES, YAML_MAX_BYTES);
}

static int read_alias(struct reader *reader, struct node *node)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const struct node *found = NULL;
    for (const struct node *other = reader->root; other; other = other->later)
        if (text_equal(other->anchor, name))
            found = other;
    if (!found)
        return yaml_refuse(reader->error, reader->name, event_line(reader),
                           "there is no &%s before *%s (put quotes round text that begins with *)",
                           name, name);
    node->value = found->value;
    node->value.key = NULL;
    node->value.next = NULL;
    node->height = found->height;
    return count(reader, found->nodes, found->bytes);
}

/* `command: ! true` must not lose its first word. */
static int check_tag(const struct reader *reader, const yaml_char_t *tag)
{
    if (tag && !text_after((const char *)tag, "tag:yaml.org,2002:"))
        return refuse_event(reader, "tags are not supported (put quotes round text that begins "
                                    "with !)");
    return 0;
}

static int read_scalar(struct reader *reader, struct node *node)
{
    const yaml_event_t *event = &reader->event;
    size_t length = event->data.scalar.length;
    if (memchr(event->data.scalar.value, 0, length))
        return refuse_event(reader, "a text cannot hold a NUL");
    node->value.text = node->text = text_copy_bytes(event->data.scalar.value, length);
    node->value.is_plain = event->data.scalar.plain_implicit;
    node->anchor = text_copy((const char *)event->data.scalar.anchor);
    return check_tag(reader, event->data.scalar.tag) < 0 ? -EINVAL : count(reader, 1, length);
}

/* Adds the members of `from` that the map lacks. Returns the new end of its members. */
static const struct yaml **merge_map(struct reader *reader, const struct yaml *map,
                                     const struct yaml **end, const struct yaml *from)
{
    for (const struct yaml *member = from->first; member; member = member->next) {
        if (yaml_get(map, member->key))
            continue;
        struct yaml *copy = &new_node(reader)->value;
        *copy = *member;
        copy->next = NULL;
        *end = copy;
        end = &copy->next;
    }
    return end;
}

static int merge(struct reader *reader, struct yaml *map)
{
    const struct yaml *merged = yaml_get(map, MERGE_KEY);
    if (!merged)
        return 0;
    const struct yaml **end = &map->first;
    while (*end) {
        if (*end == merged)
            *end = merged->next;
        else
            end = &((struct yaml *)*end)->next;
    }
    for (const struct yaml *from = yaml_first_value(merged); from;
         from = yaml_next_value(merged, from)) {
        if (from->type != YAML_MAP)
            return yaml_refuse(reader->error, reader->name, merged->key_line,
                               MERGE_KEY " needs a map, or a list of maps");
        end = merge_map(reader, map, end, from);
    }
    return 0;
}

static struct node *read_node(struct reader *reader, size_t depth);

static struct node *read_member(struct reader *reader, const struct yaml *map, size_t depth)
{
    size_t line = event_line(reader);
    const struct node *key = read_node(reader, depth);
    if (!key)
        return NULL;
    const char *name = key->value.text;
    const struct yaml *earlier = name ? yaml_get(map, name) : NULL;
    if (!name)
        yaml_refuse(reader->error, reader->name, line,
                    "a key must be text (put quotes round text that begins with a brace)");
    if (earlier)
        yaml_refuse(reader->error, reader->name, line, "duplicate key '%s': line %zu has it too",
                    name, earlier->key_line);
    struct node *member = !name || earlier || advance(reader) < 0 ? NULL : read_node(reader, depth);
    if (member) {
        member->value.key = name;
        member->value.key_line = line;
    }
    return member;
}

static int read_items(struct reader *reader, struct node *node, size_t depth)
{
    const struct yaml **end = &node->value.first;
    bool is_map = node->value.type == YAML_MAP;
    while (advance(reader) == 0) {
        if (reader->event.type == (is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
            return merge(reader, &node->value);
        struct node *item =
            is_map ? read_member(reader, &node->value, depth + 1) : read_node(reader, depth + 1);
        if (!item)
            break;
        if (item->height >= node->height)
            node->height = item->height + 1;
        *end = &item->value;
        end = &item->value.next;
    }
    return -EINVAL;
}

static int read_collection(struct reader *reader, struct node *node, size_t depth)
{
    const yaml_event_t *event = &reader->event;
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *tag =
        is_map ? event->data.mapping_start.tag : event->data.sequence_start.tag;
    char *anchor = text_copy((const char *)(is_map ? event->data.mapping_start.anchor
                                                   : event->data.sequence_start.anchor));
    node->value.type = is_map ? YAML_MAP : YAML_LIST;
    node->value.has_braces = is_map && event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    bool failed = check_tag(reader, tag) < 0 || count(reader, 1, 0) < 0 ||
                  read_items(reader, node, depth) < 0;
    node->anchor = anchor;
    return failed ? -EINVAL : 0;
}

/* Reads from the current event to the last one of its node. NULL after an error. */
static struct node *read_node(struct reader *reader, size_t depth)
{
    struct node *node = new_node(reader);
    size_t nodes = reader->nodes;
    size_t bytes = reader->bytes;
    int result = 0;
    node->value.line = event_line(reader);
    if (reader->event.type == YAML_ALIAS_EVENT)
        result = read_alias(reader, node);
    else if (reader->event.type == YAML_SCALAR_EVENT)
        result = read_scalar(reader, node);
    else if (depth <= YAML_MAX_DEPTH)
        result = read_collection(reader, node, depth);
    if (result == 0 && depth + node->height > YAML_MAX_DEPTH)
        result = yaml_refuse(reader->error, reader->name, event_line(reader),
                             "lists and maps can be nested at most %d deep", YAML_MAX_DEPTH);
    node->nodes = reader->nodes - nodes;
    node->bytes = reader->bytes - bytes;
    return result < 0 ? NULL : node;
}

/* Goes past the markers of streams and documents, to a node or to the end. */
static int skip_markers(struct reader *reader)
{
    while (advance(reader) == 0) {
        yaml_event_type_t type = reader->event.type;
        bool is_empty = type == YAML_SCALAR_EVENT && reader->event.data.scalar.length == 0;
        if (type != YAML_STREAM_START_EVENT && type != YAML_DOCUMENT_START_EVENT &&
            type != YAML_DOCUMENT_END_EVENT && !is_empty)
            return 0;
    }
    return -EINVAL;
}

static int read_document(struct reader *reader)
{
    if (skip_markers(reader) < 0)
        return -EINVAL;
    if (reader->event.type == YAML_STREAM_END_EVENT)
        return error_set(reader->error, ENODATA, "%s:1: the file is empty", reader->name);
    if (!read_node(reader, 0) || skip_markers(reader) < 0)
        return -EINVAL;
    if (reader->event.type != YAML_STREAM_END_EVENT)
        return refuse_event(reader, "the file can have only one document (remove the ---)");
    return 0;
}

int yaml_parse(const char *name, const char *source, size_t length, struct yaml **document,
               struct error *error)
{
    struct reader reader = {.name = name, .source = source, .error = error};
    *document = NULL;
    int result = load_libyaml(error);
    if (result < 0)
        return result;
    if (!libyaml.initialize(&reader.parser))
        return error_set(error, ENOMEM, "cannot read %s: out of memory", name);
    libyaml.set_input(&reader.parser, (const unsigned char *)source, length);
    result = read_document(&reader);
    libyaml.delete_event(&reader.event);
    libyaml.delete_parser(&reader.parser);
    if (result < 0)
        yaml_free((struct yaml *)reader.root);
    else
        *document = (struct yaml *)reader.root;
    return result;
}

void yaml_free(struct yaml *document)
{
    for (struct node *node = (struct node *)document, *later = NULL; node; node = later) {
        later = node->later;
        free(node->text);
        free(node->anchor);
        free(node);
    }
}

const struct yaml *yaml_get(const struct yaml *map, const char *key)
{
    for (const struct yaml *member = map ? map->first : NULL; member; member = member->next)
        if (text_equal(member->key, key))
            return member;
    return NULL;
}

const struct yaml *yaml_first_value(const struct yaml *values)
{
    return yaml_is_null(values) ? NULL : values->type == YAML_LIST ? values->first : values;
}

const struct yaml *yaml_next_value(const struct yaml *values, const struct yaml *value)
{
    return value == values ? NULL : value->next;
}

bool yaml_is_null(const struct yaml *value)
{
    return !value || (value->is_plain && (!*value->text || text_equal(value->text, "~") ||
                                          strcasecmp(value->text, "null") == 0));
}

bool yaml_boolean(const struct yaml *value, bool *truth)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; value->is_plain && i < COUNT_OF(words); i++) {
        if (strcasecmp(value->text, words[i]) == 0) {
            *truth = i % 2;
            return true;
        }
    }
    return false;
}
