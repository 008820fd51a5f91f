#include "base/toml.h"

#include "base/document.h"

/* What a node has become. Through an array of tables, a key path leads to the last. */
static json_t *place_of(json_t *top, const struct node *node)
{
	if (!node->parent)
		return top;
	json_t *outer = place_of(top, node->parent);
	json_t *own = json_is_array(outer) ? outer : json_object_get(outer, node->name);

	if (json_is_array(own) && (own == outer || node->kind != NODE_LIST))
		return json_array_get(own, json_array_size(own) - 1);
	return own;
}

static json_t *value_of(const struct node *node)
{
	if (node->kind == NODE_BARE)
		return strchr("tf", *node->value) ? json_boolean(*node->value == 't') : json_null();
	if (node->value)
		return json_string(node->value);
	return node->kind == NODE_LIST ? json_array() : json_object();
}

json_t *toml_parse(const char *text)
{
	AUTO_DOCUMENT struct document document = { 0 };
	AUTO_JSON json_t *top = json_object();

	if (document_parse(&document, ".toml", BUF_OF(text), IGNORE_ERROR) < 0)
		return NULL;
	NODES_EACH(node, &document) {
		if (!node->parent || node->kind == NODE_COMMENT)
			continue;
		json_t *outer = place_of(top, node->parent);
		if (json_is_array(outer))
			json_array_append_new(outer, value_of(node));
		else if (!json_object_get(outer, node->name) &&
			 json_object_set_new(outer, node->name, value_of(node)) < 0)
			return NULL;
	}
	return json_incref(top);
}
