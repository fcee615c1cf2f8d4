\echo Use "ALTER EXTENSION lookupd UPDATE" to load this file. \quit

-- The functions send the token that a superuser has set, so a role needs a GRANT to call them.

REVOKE EXECUTE ON FUNCTION
    lookup(text, text), lookup(text, text, text), lookup(text[], text), lookup(text[], text, text),
    lookup_rows(text, text), lookup_version(text)
FROM PUBLIC;
