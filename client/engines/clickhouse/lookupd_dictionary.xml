<?xml version="1.0"?>
<!--
    The table eshop_sku as ClickHouse dictionaries. Copy this file to /etc/clickhouse-server/.

    In each URL, `columns` names the table's column for each attribute, in the attributes' order.
    To add an attribute, add its column there too: columns=value,tier
-->
<yandex>
    <!-- The whole table, loaded again every few seconds. -->
    <dictionary>
        <name>eshop_sku</name>
        <source>
            <http>
                <url>http://127.0.0.1:7070/v1/tables/eshop_sku/rows?format=tsv&amp;columns=value</url>
                <format>TabSeparated</format>
            </http>
        </source>
        <layout><complex_key_hashed/></layout>
        <lifetime><min>5</min><max>10</max></lifetime>
        <structure>
            <key>
                <attribute><name>sku</name><type>String</type></attribute>
            </key>
            <attribute><name>name</name><type>String</type><null_value></null_value></attribute>
        </structure>
    </dictionary>

    <!-- Only the keys that queries ask for, each kept for a few seconds. -->
    <dictionary>
        <name>eshop_sku_cached</name>
        <source>
            <http>
                <url>http://127.0.0.1:7070/v1/tables/eshop_sku/rows?format=tsv&amp;columns=value</url>
                <format>TabSeparated</format>
            </http>
        </source>
        <layout><complex_key_cache><size_in_cells>65536</size_in_cells></complex_key_cache></layout>
        <lifetime><min>5</min><max>10</max></lifetime>
        <structure>
            <key>
                <attribute><name>sku</name><type>String</type></attribute>
            </key>
            <attribute><name>name</name><type>String</type><null_value></null_value></attribute>
        </structure>
    </dictionary>
</yandex>
