/* The store of a result's rows. */
#include "rows.h"

void rows_start(rows_t *rows, const MYSQL_FIELD *fields, size_t columns)
{
    rows_clear(rows);
    rows->columns = columns;
    rows->incomplete = !buffer_zeroed(&rows->header, columns * sizeof(column_t));
    for (size_t i = 0; i < columns && !rows->incomplete; i++) {
        const char *name = fields[i].name ? fields[i].name : "";
        ((column_t *)rows->header.data)[i] = (column_t){rows->header.size, fields[i].type, fields[i].flags};
        rows->incomplete = !buffer_append(&rows->header, name, strlen(name) + 1);
    }
}

void rows_add(rows_t *rows, pool_value_t value)
{
    if (!buffer_append(&rows->values, &value, sizeof value))
        rows->incomplete = true;
}

char *rows_add_bytes(rows_t *rows, pool_type_t type, size_t size)
{
    rows_add(rows, (pool_value_t){.type = type, .size = size, .as.integer = (int64_t)rows->bytes.size});
    char *room = buffer_extend(&rows->bytes, size + 1);
    if (room)
        room[size] = '\0';
    else
        rows->incomplete = true;
    return room;
}

const pool_value_t *rows_take(rows_t *rows)
{
    if (rows->taken * sizeof(pool_value_t) >= rows->values.size)
        return NULL;
    pool_value_t *row = (pool_value_t *)rows->values.data + rows->taken;
    rows->taken += rows->columns;
    for (pool_value_t *value = row; value < row + rows->columns; value++)
        if (value->type == POOL_TEXT || value->type == POOL_BLOB)
            value->as.bytes = (char *)rows->bytes.data + value->as.integer;
    return row;
}

const column_t *rows_column(const rows_t *rows, size_t column)
{
    return (const column_t *)rows->header.data + column;
}

const char *rows_name(const rows_t *rows, size_t column)
{
    return (const char *)rows->header.data + rows_column(rows, column)->name_offset;
}

void rows_clear(rows_t *rows)
{
    rows->values.size = rows->bytes.size = rows->taken = 0;
}

size_t rows_memory(const rows_t *rows)
{
    return rows->header.capacity + rows->values.capacity + rows->bytes.capacity;
}

static void free_buffers(rows_t *rows)
{
    buffer_free(&rows->header);
    buffer_free(&rows->values);
    buffer_free(&rows->bytes);
}

void rows_free(rows_t *rows)
{
    free_buffers(rows);
    for (rows_t *later; (later = rows->next);) {
        rows->next = later->next;
        free_buffers(later);
        free(later);
    }
}
