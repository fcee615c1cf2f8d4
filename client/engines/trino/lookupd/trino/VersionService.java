package lookupd.trino;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.trino.spi.StandardErrorCode;
import io.trino.spi.TrinoException;
import java.lang.management.ManagementFactory;
import java.util.HexFormat;
import java.util.function.Function;
import javax.management.AttributeNotFoundException;
import javax.management.JMException;
import javax.management.ObjectName;
import javax.management.StandardMBean;
import lookupd.trino.Versions.Use;

/**
 * Tells workers the coordinator's choices. It is an MBean, because Trino serves those on its own
 * port and behind its own authentication. An attribute's name is the question, and its value is a
 * version, or else an error's code and message. Text is in hex, to pass through a URL and JSON.
 */
public final class VersionService extends StandardMBean {
    /** The attributes are too many to list. */
    public interface Unlisted {}

    static final String NAME = "lookupd:name=Versions";

    private final Function<Use, String> versions;

    private VersionService(Function<Use, String> versions) {
        super(new Unlisted() {}, Unlisted.class, false);
        this.versions = versions;
    }

    static void serve(Function<Use, String> versions) {
        try {
            ManagementFactory.getPlatformMBeanServer()
                    .registerMBean(new VersionService(versions), new ObjectName(NAME));
        } catch (JMException cause) {
            throw new IllegalStateException("cannot register " + NAME, cause);
        }
    }

    static String question(Use use) {
        return use.queryId() + "-" + use.start() + "-" + toHex(use.table());
    }

    @Override
    public Object getAttribute(String question) throws AttributeNotFoundException {
        if (!question.matches("\\w+-\\d{1,18}-\\p{XDigit}*")) {
            throw new AttributeNotFoundException(question);
        }
        String[] parts = question.split("-", -1);
        try {
            return versions.apply(new Use(parts[0], Long.parseLong(parts[1]), fromHex(parts[2])));
        } catch (TrinoException failure) {
            return failure.getErrorCode().getName() + "-" + toHex(failure.getMessage());
        }
    }

    static String version(String answer) {
        String[] parts = answer.split("-");
        if (parts.length > 1) {
            throw new TrinoException(StandardErrorCode.valueOf(parts[0]),
                    fromHex(parts[1]) + " (on the coordinator)");
        }
        return answer;
    }

    private static String toHex(String text) {
        return HexFormat.of().formatHex(text.getBytes(UTF_8));
    }

    private static String fromHex(String hex) {
        return new String(HexFormat.of().parseHex(hex), UTF_8);
    }
}
