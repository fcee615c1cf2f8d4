package lookupd.trino;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** This node's config.properties, read as Trino reads it. The SPI does not show it to a plugin. */
final class NodeConfig {
    private static final Pattern VARIABLE = Pattern.compile("\\$\\{ENV:([a-zA-Z][a-zA-Z0-9_-]*)}");

    private final Properties file = new Properties();

    private NodeConfig() {}

    static NodeConfig read() {
        NodeConfig config = new NodeConfig();
        String path = System.getProperty("config");
        if (path != null) {
            try (InputStream in = Files.newInputStream(Path.of(path))) {
                config.file.load(in);
            } catch (IOException cause) {
                throw new UncheckedIOException("cannot read " + path, cause);
            }
        }
        return config;
    }

    String get(String name, String otherwise) {
        String value = System.getProperty(name, file.getProperty(name));
        if (value == null) {
            return otherwise;
        }
        return VARIABLE.matcher(value.trim()).replaceAll(variable -> Matcher.quoteReplacement(
                Objects.requireNonNullElse(System.getenv(variable.group(1)), "")));
    }
}
