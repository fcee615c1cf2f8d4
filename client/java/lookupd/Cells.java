package lookupd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Objects;

/** A column of results. A cell holds a string's text, another value's JSON, or nothing. */
public final class Cells {
    /** In the order of enum lookup_type. */
    public enum Type { MISSING, NULL, STRING, NUMBER, BOOLEAN, JSON }

    private static final Type[] TYPES = Type.values();
    private static final VarHandle LONG =
            MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.nativeOrder());

    /** The count, and then the offsets, types and data of struct lookup_cells. */
    private final byte[] packed;
    private final int count;
    private final int types;

    Cells(byte[] packed) {
        this.packed = packed;
        count = word(0);
        types = (count + 2) * Long.BYTES;
    }

    public int count() {
        return count;
    }

    public Type type(int index) {
        return TYPES[packed[types + Objects.checkIndex(index, count)]];
    }

    /** Null for a miss and for a null. */
    public String text(int index) {
        Type type = type(index);
        if (type == Type.MISSING || type == Type.NULL) {
            return null;
        }
        return new String(packed, offset(index), length(index), UTF_8);
    }

    /** Holds each cell's UTF-8 at its offset, for an engine that needs no String. Never reused. */
    public byte[] bytes() {
        return packed;
    }

    public int offset(int index) {
        return types + count + word(Objects.checkIndex(index, count) + 1);
    }

    public int length(int index) {
        return word(Objects.checkIndex(index, count) + 2) - word(index + 1);
    }

    private int word(int index) {
        return (int) (long) LONG.get(packed, index * Long.BYTES);
    }
}
