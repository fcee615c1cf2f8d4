package lookupd;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The calls of native.c, which is unpacked from the jar. */
final class Native {
    private static boolean isLoaded;

    private Native() {}

    /** Not a static initializer, which would tell the cause of a failure only once. */
    static synchronized void load() {
        if (isLoaded) {
            return;
        }
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        try (InputStream library = Native.class.getResourceAsStream(platform + ".so")) {
            if (library == null) {
                throw new UnsatisfiedLinkError("this lookupd.jar was not built for " + platform);
            }
            Path file = Files.createTempFile("lookupd", ".so");
            try {
                try (OutputStream out = Files.newOutputStream(file)) {
                    library.transferTo(out);
                }
                System.load(file.toAbsolutePath().toString());
            } finally {
                Files.delete(file);
            }
        } catch (IOException cause) {
            throw new UncheckedIOException("cannot unpack liblookup into java.io.tmpdir", cause);
        }
        isLoaded = true;
    }

    /** Called by the native part while it waits. */
    static boolean isInterrupted() {
        return Thread.currentThread().isInterrupted();
    }

    static native long open(byte[] options, int timeoutMillis, int retryMillis);

    static native void close(long client);

    static native boolean isLocal(long client);

    static native String pin(long client, byte[] query);

    static native byte[] vector(long client, byte[] query, int count, byte[] keys, int keysSize,
            boolean areIntegers, byte[] points, int pointsSize);

    static native byte[] reverse(long client, byte[] query, byte[] value);
}
