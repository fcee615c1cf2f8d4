package lookupd;

import static java.nio.charset.StandardCharsets.UTF_8;

/** The daemon gave no answer. A miss is an answer, and never throws. */
public final class LookupException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** In the order of enum lookup_status. */
    public enum Status {
        OK, BAD_REQUEST, DENIED, NO_TABLE, VERSION_GONE, TOO_LARGE, UNAVAILABLE, UNREACHABLE,
        TIMED_OUT, CANCELLED, BAD_ANSWER, NO_MEMORY
    }

    private final Status status;

    /** Called by the native part. */
    LookupException(int status, byte[] message) {
        super(new String(message, UTF_8));
        this.status = Status.values()[status];
    }

    public Status status() {
        return status;
    }
}
