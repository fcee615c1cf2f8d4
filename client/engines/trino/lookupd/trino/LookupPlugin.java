package lookupd.trino;

import io.trino.spi.Plugin;
import java.util.Set;

public final class LookupPlugin implements Plugin {
    public LookupPlugin() {
        Versions.start(NodeConfig.read());
    }

    @Override
    public Set<Class<?>> getFunctions() {
        return Set.of(Functions.class.getClasses());
    }
}
