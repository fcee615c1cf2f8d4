package lookupd.trino;

import static io.trino.spi.StandardErrorCode.GENERIC_INSUFFICIENT_RESOURCES;
import static io.trino.spi.StandardErrorCode.GENERIC_INTERNAL_ERROR;
import static io.trino.spi.StandardErrorCode.GENERIC_USER_ERROR;
import static io.trino.spi.StandardErrorCode.NOT_FOUND;
import static io.trino.spi.StandardErrorCode.PERMISSION_DENIED;

import io.trino.spi.StandardErrorCode;
import io.trino.spi.TrinoException;
import java.util.function.Function;
import lookupd.Client;
import lookupd.LookupException;

/** This node's daemon, through a client for each thread. */
final class Daemon {
    private static final ThreadLocal<Client> CLIENT = ThreadLocal.withInitial(Client::new);

    private Daemon() {}

    static <T> T ask(Function<Client, T> call) {
        try {
            try {
                return call.apply(CLIENT.get());
            } catch (LookupException failure) {
                if (failure.status() != LookupException.Status.DENIED) {
                    throw failure;
                }
                // A new client reads the token file again, which may have been rotated.
                CLIENT.get().close();
                CLIENT.remove();
                return call.apply(CLIENT.get());
            }
        } catch (LookupException failure) {
            throw new TrinoException(code(failure), "lookupd: " + failure.getMessage(), failure);
        }
    }

    /** None of these is a code that try() turns into NULL, which would look like a miss. */
    private static StandardErrorCode code(LookupException failure) {
        return switch (failure.status()) {
            case BAD_REQUEST, TOO_LARGE -> GENERIC_USER_ERROR;
            case DENIED -> PERMISSION_DENIED;
            case NO_TABLE -> NOT_FOUND;
            case NO_MEMORY -> GENERIC_INSUFFICIENT_RESOURCES;
            default -> GENERIC_INTERNAL_ERROR;
        };
    }
}
