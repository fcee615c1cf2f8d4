package lookupd;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Objects;

/** A column of keys, either all text or all integers. Clear it to use it again. */
public final class Keys {
    private static final VarHandle INT =
            MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.nativeOrder());
    private static final VarHandle LONG =
            MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.nativeOrder());

    /** Each key is its size, or -1 for null, and then its bytes. */
    byte[] packed = new byte[64];
    int size;
    int count;
    boolean hasIntegers;
    private boolean hasText;

    public static Keys of(String... keys) {
        Keys column = new Keys();
        for (String key : keys) {
            column.add(key);
        }
        return column;
    }

    public Keys add(String key) {
        if (key == null) {
            return addNull();
        }
        byte[] utf8 = key.getBytes(UTF_8);
        return add(utf8, 0, utf8.length);
    }

    public Keys add(byte[] utf8, int offset, int length) {
        Objects.checkFromIndexSize(offset, length, utf8.length);
        refuseMixing(hasIntegers);
        hasText = true;
        int at = append(length);
        System.arraycopy(utf8, offset, packed, at, length);
        return this;
    }

    public Keys add(long key) {
        refuseMixing(hasText);
        hasIntegers = true;
        int at = append(Long.BYTES);
        LONG.set(packed, at, key);
        return this;
    }

    public Keys addNull() {
        append(-1);
        return this;
    }

    public Keys clear() {
        size = count = 0;
        hasIntegers = hasText = false;
        return this;
    }

    public int count() {
        return count;
    }

    private static void refuseMixing(boolean hasOthers) {
        if (hasOthers) {
            throw new IllegalStateException("keys are either all text or all integers");
        }
    }

    /** Gives the place for the key's bytes. */
    private int append(int length) {
        int at = Math.addExact(size, Integer.BYTES);
        int end = Math.addExact(at, Math.max(length, 0));
        if (end > packed.length) {
            packed = Arrays.copyOf(packed, Math.max(end, 2 * packed.length));
        }
        INT.set(packed, size, length);
        size = end;
        count++;
        return at;
    }
}
