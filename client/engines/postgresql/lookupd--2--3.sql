\echo Use "ALTER EXTENSION lookupd UPDATE" to load this file. \quit

-- The earlier functions are altered in place, since views may depend on them.

ALTER FUNCTION lookup(text, text) PARALLEL SAFE COST 10;
ALTER FUNCTION lookup(text, text, text) PARALLEL SAFE COST 10;
ALTER FUNCTION lookup(text[], text) PARALLEL SAFE COST 50;
ALTER FUNCTION lookup(text[], text, text) PARALLEL SAFE COST 50;
ALTER FUNCTION lookup_version(text) PARALLEL SAFE;

CREATE FUNCTION lookup_rows_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'lookupd_rows_support' LANGUAGE c STRICT;
REVOKE EXECUTE ON FUNCTION lookup_rows_support(internal) FROM PUBLIC;
ALTER FUNCTION lookup_rows(text, text) PARALLEL SAFE SUPPORT lookup_rows_support;

-- Each type of key has functions of its own. A literal or an untyped parameter still picks text,
-- and the smaller integers and cidr are cast implicitly. With a polymorphic key, a call with
-- varchar[] would be ambiguous. A point is polymorphic, with a twin for literals and parameters.
-- Only text[] has the name `keys`, or a call with `keys => '{a}'` would be ambiguous too.
-- Built-in functions are qualified, or one that a user put in this schema could run as superuser.

DO $$
DECLARE
    form record;
BEGIN
    FOR form IN
        SELECT name, symbol, cost, strictness, pg_catalog.format(result, brackets) AS result,
               pg_catalog.format(parameters, type || brackets) AS parameters
        FROM pg_catalog.unnest('{text,bigint,uuid,inet}'::text[]) AS type,
             (VALUES ('', 10), ('[]', 50)) AS shapes (brackets, cost),
             (VALUES
                ('lookup', 'lookupd_one', 'text%s', '',
                 'key %s, "table" text, "default" text DEFAULT NULL'),
                ('lookup_column', 'lookupd_column', 'text%s', '',
                 'key %s, "table" text, "column" text, "default" text DEFAULT NULL'),
                ('lookup_at', 'lookupd_at', 'text%s', '',
                 'key %s, at text, "table" text, "column" text DEFAULT NULL'),
                ('lookup_at', 'lookupd_at', 'text%s', '',
                 'key %s, at anynonarray, "table" text, "column" text DEFAULT NULL'),
                ('lookup_keys', 'lookupd_keys', 'text[]', 'STRICT', 'value %s, "table" text')
             ) AS forms (name, symbol, result, strictness, parameters)
        WHERE (name, type) <> ('lookup', 'text') AND (name, brackets) <> ('lookup_keys', '[]')
    LOOP
        EXECUTE pg_catalog.format(
            'CREATE FUNCTION %s(%s) RETURNS %s AS %L, %L '
            'LANGUAGE c STABLE %s PARALLEL SAFE COST %s',
            form.name, form.parameters, form.result, 'MODULE_PATHNAME', form.symbol,
            form.strictness, form.cost);
        EXECUTE pg_catalog.format('REVOKE EXECUTE ON FUNCTION %s(%s) FROM PUBLIC',
            form.name, pg_catalog.replace(form.parameters, ' DEFAULT NULL', ''));
    END LOOP;
END $$;
