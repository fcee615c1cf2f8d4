-- The daemon. In a named collection the token stays out of SHOW CREATE DICTIONARY, and cannot be
-- sent elsewhere. A daemon that asks for no token ignores the header.
CREATE NAMED COLLECTION IF NOT EXISTS lookupd AS
    url = 'http://127.0.0.1:7070/v1/tables/' NOT OVERRIDABLE,
    format = 'TabSeparated',
    `headers.header.name` = 'Authorization',
    `headers.header.value` = 'Bearer TOKEN';

-- In each endpoint, `columns` names the table's column for each attribute, in the attributes'
-- order. To add an attribute, add its column there too: columns=value,tier

-- The whole table eshop_sku, loaded again every few seconds.
CREATE OR REPLACE DICTIONARY eshop_sku (sku String, name String) PRIMARY KEY sku
SOURCE(HTTP(NAME lookupd ENDPOINT 'eshop_sku/rows?format=tsv&columns=value'))
LAYOUT(COMPLEX_KEY_HASHED()) LIFETIME(MIN 5 MAX 10);

-- Only the keys that queries ask for, each kept for a few seconds.
CREATE OR REPLACE DICTIONARY eshop_sku_cached (sku String, name String) PRIMARY KEY sku
SOURCE(HTTP(NAME lookupd ENDPOINT 'eshop_sku/rows?format=tsv&columns=value'))
LAYOUT(COMPLEX_KEY_CACHE(SIZE_IN_CELLS 65536)) LIFETIME(MIN 5 MAX 10);
