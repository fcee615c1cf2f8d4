package lookupd;

import static java.nio.charset.StandardCharsets.UTF_8;

/** Strings for the native part, since those of JNI are not UTF-8. */
final class Strings {
    private Strings() {}

    /** Each string is followed by a NUL, and preceded by a mark unless it is null. */
    static byte[] pack(String... strings) {
        StringBuilder packed = new StringBuilder();
        for (String string : strings) {
            if (string != null) {
                if (string.indexOf('\0') >= 0) {
                    throw new IllegalArgumentException("a name or setting holds a NUL character");
                }
                packed.append('=').append(string);
            }
            packed.append('\0');
        }
        return packed.toString().getBytes(UTF_8);
    }
}
