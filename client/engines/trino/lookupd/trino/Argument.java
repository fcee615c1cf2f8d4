package lookupd.trino;

import static io.trino.spi.StandardErrorCode.TYPE_MISMATCH;

import io.airlift.slice.Slice;
import io.trino.spi.TrinoException;
import io.trino.spi.block.Block;
import io.trino.spi.block.VariableWidthBlock;
import io.trino.spi.connector.ConnectorSession;
import io.trino.spi.type.SqlTimestamp;
import io.trino.spi.type.SqlTimestampWithTimeZone;
import io.trino.spi.type.Type;
import io.trino.spi.type.TypeUtils;
import lookupd.Keys;

/** Turns the SQL values of one argument into liblookup's text or integers. */
final class Argument {
    private enum Form { TEXT, INTEGER, PRINTED }

    final Keys keys = new Keys();
    private final Type type;
    /** Null for a wrong type, which a call refuses: Trino hides a constructor's error. */
    private final Form form;
    private final String rule;

    private Argument(Type type, Form form, String rule) {
        this.type = type;
        this.form = form;
        this.rule = rule;
    }

    /** Refuses types such as double, whose 5.0E0 would silently miss the key 5. */
    static Argument key(Type type) {
        return new Argument(type, switch (type.getBaseName()) {
            case "varchar" -> Form.TEXT;
            case "tinyint", "smallint", "integer", "bigint" -> Form.INTEGER;
            case "uuid", "ipaddress", "unknown" -> Form.PRINTED;
            default -> null;
        }, "a key is text, an integer, a UUID or an address");
    }

    static Argument point(Type type) {
        return new Argument(type, switch (type.getBaseName()) {
            case "varchar" -> Form.TEXT;
            case "tinyint", "smallint", "integer", "bigint", "decimal", "real", "double", "date",
                    "timestamp", "timestamp with time zone", "ipaddress", "unknown" -> Form.PRINTED;
            default -> null;
        }, "a point is text, a number, a date, a timestamp or an address");
    }

    void checkType() {
        if (form == null) {
            throw new TrinoException(TYPE_MISMATCH,
                    "lookupd: " + rule + ", not " + type.getDisplayName() + ": cast it");
        }
    }

    /** Takes one value in Trino's native form. */
    void set(ConnectorSession session, Object value) {
        keys.clear();
        add(session, value);
    }

    void add(ConnectorSession session, Object value) {
        switch (form) {
            case TEXT -> add((Slice) value, 0, ((Slice) value).length());
            case INTEGER -> keys.add((long) value);
            case PRINTED -> add(session, TypeUtils.writeNativeValue(type, value), 0);
        }
    }

    void set(ConnectorSession session, Block block, int start, int count) {
        keys.clear();
        Block loaded = block.getLoadedBlock();
        for (int position = start; position < start + count; position++) {
            add(session, loaded, position);
        }
    }

    private void add(ConnectorSession session, Block block, int position) {
        if (block.isNull(position)) {
            keys.addNull();
        } else if (form == Form.TEXT) {
            VariableWidthBlock texts = (VariableWidthBlock) block.getUnderlyingValueBlock();
            int index = block.getUnderlyingValuePosition(position);
            add(texts.getRawSlice(), texts.getRawSliceOffset(index), texts.getSliceLength(index));
        } else if (form == Form.INTEGER) {
            keys.add(type.getLong(block, position));
        } else {
            keys.add(print(session, type.getObjectValue(session, block, position)));
        }
    }

    String text(ConnectorSession session, Object value) {
        Block block = TypeUtils.writeNativeValue(type, value);
        return print(session, type.getObjectValue(session, block, 0));
    }

    private void add(Slice slice, int offset, int length) {
        keys.add(slice.byteArray(), slice.byteArrayOffset() + offset, length);
    }

    /** A timestamp without a zone is in the session's, as in Trino's own comparisons. */
    private static String print(ConnectorSession session, Object value) {
        if (value instanceof SqlTimestamp time) {
            return time.toLocalDateTime().atZone(session.getTimeZoneKey().getZoneId()).toInstant()
                    .toString();
        }
        if (value instanceof SqlTimestampWithTimeZone time) {
            return time.toZonedDateTime().toInstant().toString();
        }
        return value.toString();
    }
}
