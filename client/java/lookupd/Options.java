package lookupd;

/** How to reach a daemon. A field that is null or 0 takes liblookup's default. */
public final class Options {
    public String url;
    public String token;
    public String tokenFile;
    public String caFile;
    public String certificateFile;
    public String keyFile;
    /** How long the daemon may stay silent; negative for ever. */
    public int timeoutMillis;
    /** How long to wait for a daemon that is loading or restarting; negative for never. */
    public int retryMillis;

    public static Options fromEnvironment() {
        Options options = new Options();
        options.url = System.getenv("LOOKUP_URL");
        options.token = System.getenv("LOOKUP_TOKEN");
        options.tokenFile = System.getenv("LOOKUP_TOKEN_FILE");
        options.caFile = System.getenv("LOOKUP_CA_FILE");
        options.certificateFile = System.getenv("LOOKUP_CERT_FILE");
        options.keyFile = System.getenv("LOOKUP_KEY_FILE");
        return options;
    }
}
