import java.util.List;

/**
 * Prints Functions.java, which declares each function for each type of key.
 *
 * <p>Trino takes a signature only from an annotated class, and one that is generic in its key would
 * also fit arrays. It calls `row` where the key is a column, and `one` where it is computed.
 */
public final class Signatures {
    private record Function(String name, String description, boolean hasPoint, boolean hasColumn,
            boolean hasDefault) {}

    private record Key(String sqlType, String javaType) {}

    private static final List<Function> FUNCTIONS = List.of(
            new Function("lookup", "A key's value", false, false, false),
            new Function("lookup", "A key's value, or a default", false, false, true),
            new Function("lookup_column", "A column of a key's row", false, true, false),
            new Function("lookup_column", "A column, or a default", false, true, true),
            new Function("lookup_at", "A key's value at a point", true, false, false),
            new Function("lookup_at", "A column of a key's row at a point", true, true, false));

    /** `unknown` is the type of NULL. */
    private static final List<Key> KEYS = List.of(
            new Key("varchar", "Slice"), new Key("integer", "long"), new Key("bigint", "long"),
            new Key("uuid", "Slice"), new Key("ipaddress", "Slice"), new Key("unknown", "boolean"));

    private static final String HEAD = """
            package lookupd.trino;

            import io.airlift.slice.Slice;
            import io.airlift.slice.Slices;
            import io.trino.spi.block.Block;
            import io.trino.spi.connector.ConnectorSession;
            import io.trino.spi.function.*;
            import io.trino.spi.type.Type;

            public final class Functions {
                @ScalarFunction("lookup_version") @Description("The version that this query uses")
                public static final class Version {
                    @SqlType("varchar")
                    public static Slice of(ConnectorSession session,
                            @SqlType("varchar") Slice table) {
                        return Slices.utf8Slice(
                                Versions.pin(session, table.toStringUtf8()).version());
                    }
                }

                @ScalarFunction("lookup_keys") @Description("The keys that have a value")
                public static final class Reverse extends CallSite {
                    @TypeParameter("V")
                    public Reverse(@TypeParameter("V") Type type) { super(type); }

                    @TypeParameter("V") @SqlType("array(varchar)")
                    public Block of(ConnectorSession session, @SqlType("V") Object value,
                            @SqlType("varchar") Slice table) {
                        return from(session, table, null).keysOf(session, value);
                    }
                }
            """;

    /** Text between [P and P] is only for a function with a point, and so on. */
    private static final String SCALAR = """
                @ScalarFunction("$NAME") @Description("$DESCRIPTION")
                public static final class $CLASS extends CallSite {
                    [P@TypeParameter("P")P]
                    public $CLASS(@TypeParameter("$SQL") Type key
                            [P, @TypeParameter("P") Type atP]) {
                        super(key[P, atP]);
                    }

                    [P@TypeParameter("P")P] @SqlNullable @SqlType("varchar")
                    public Slice one(ConnectorSession session, @SqlType("$SQL") $JAVA key,
                            [P@SqlType("P") Object at,P] $REST) {
                        return from(session, table, $COLUMN).get(session, key, $AT, $DEFAULT);
                    }

                    [P@TypeParameter("P")P] @SqlNullable @SqlType("varchar")
                    public Slice row(ConnectorSession session, @BlockPosition
                            @SqlType(value = "$SQL", nativeContainerType = $JAVA.class)
                            Block keys, @BlockIndex int position,
                            [P@BlockPosition @SqlType("P") Block points,P]
                            [P@BlockIndex int at,P] $REST) {
                        return from(session, table, $COLUMN)
                                .getRow(session, keys, position, [Ppoints, at,P] $DEFAULT);
                    }
                }
            """;

    private static final String ARRAY = """
                @ScalarFunction("$NAME") @Description("$DESCRIPTION, for each key of an array")
                public static final class $CLASS extends CallSite {
                    @TypeParameter("K") [P@TypeParameter("P")P]
                    public $CLASS(@TypeParameter("K") Type key[P, @TypeParameter("P") Type atP]) {
                        super(key[P, atP]);
                    }

                    @TypeParameter("K") [P@TypeParameter("P")P] @SqlType("array(varchar)")
                    public Block all(ConnectorSession session, @SqlType("array(K)") Block keys,
                            [P@SqlType("P") Object at,P] $REST) {
                        return from(session, table, $COLUMN).getAll(session, keys, $AT, $DEFAULT);
                    }
                }
            """;

    private static final String REST = "@SqlType(\"varchar\") Slice table"
            + "[C, @SqlType(\"varchar\") Slice columnC]"
            + "[D, @SqlNullable @SqlType(\"varchar\") Slice fallbackD]";

    private static int classes;

    private Signatures() {}

    public static void main(String[] arguments) {
        System.out.println(HEAD);
        for (Function function : FUNCTIONS) {
            for (Key key : KEYS) {
                print(SCALAR.replace("$SQL", key.sqlType()).replace("$JAVA", key.javaType()),
                        function);
            }
            print(ARRAY, function);
        }
        System.out.println("}");
    }

    private static void print(String template, Function function) {
        System.out.println(template.replace("$REST", REST)
                .replaceAll("\\[P(.*?)P]", function.hasPoint() ? "$1" : "")
                .replaceAll("\\[C(.*?)C]", function.hasColumn() ? "$1" : "")
                .replaceAll("\\[D(.*?)D]", function.hasDefault() ? "$1" : "")
                .replace("$AT", function.hasPoint() ? "at" : "null")
                .replace("$COLUMN", function.hasColumn() ? "column" : "null")
                .replace("$DEFAULT", function.hasDefault() ? "fallback" : "null")
                .replace("$NAME", function.name())
                .replace("$DESCRIPTION", function.description())
                .replace("$CLASS", "Signature" + ++classes));
    }
}
