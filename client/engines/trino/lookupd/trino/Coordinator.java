package lookupd.trino;

import static io.trino.spi.StandardErrorCode.GENERIC_INTERNAL_ERROR;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.trino.spi.TrinoException;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import lookupd.trino.Versions.Use;

/** A worker's way to the coordinator's VersionService. */
final class Coordinator {
    /** Longer than the coordinator waits for its daemon, so that its error is the one seen. */
    private static final Duration PATIENCE = Duration.ofMinutes(1);
    private static final Duration TOKEN_LIFE = Duration.ofMinutes(5);
    private static final Pattern ANSWER = Pattern.compile("\"?([\\w-]+)\"?\\s*");

    private final HttpClient http = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1).proxy(HttpClient.Builder.NO_PROXY).build();
    private final String url;
    private final String secret;

    Coordinator(NodeConfig config) {
        url = config.get("discovery.uri", "").replaceFirst("/+$", "");
        secret = config.get("internal-communication.shared-secret",
                config.get("node.environment", ""));
    }

    String version(Use use) {
        try {
            URI attribute = URI.create(url + "/v1/jmx/mbean/" + VersionService.NAME + "/"
                    + VersionService.question(use));
            HttpRequest request = HttpRequest.newBuilder(attribute).timeout(PATIENCE)
                    .header("X-Trino-Internal-Bearer", token()).build();
            var response = http.send(request, HttpResponse.BodyHandlers.ofString());
            Matcher answer = ANSWER.matcher(response.body());
            if (response.statusCode() == 200 && answer.matches()) {
                return VersionService.version(answer.group(1));
            }
            throw failure(use, "status " + response.statusCode() + ". It needs the plugin too, and "
                    + "must let the user <internal> read system information", null);
        } catch (IOException | GeneralSecurityException | IllegalArgumentException cause) {
            throw failure(use, cause.toString(), cause);
        } catch (InterruptedException cause) {
            Thread.currentThread().interrupt();
            throw failure(use, "interrupted", cause);
        }
    }

    private TrinoException failure(Use use, String reason, Exception cause) {
        return new TrinoException(GENERIC_INTERNAL_ERROR, "lookupd: cannot ask the coordinator at "
                + url + " which version of " + use.table() + " this query uses: " + reason, cause);
    }

    /** The JSON Web Token by which Trino's nodes know each other. */
    private String token() throws GeneralSecurityException {
        long expiry = Instant.now().plus(TOKEN_LIFE).getEpochSecond();
        String content = base64("{\"alg\":\"HS256\"}".getBytes(UTF_8)) + "."
                + base64(("{\"sub\":\"lookupd\",\"exp\":" + expiry + "}").getBytes(UTF_8));
        byte[] key = MessageDigest.getInstance("SHA-256").digest(secret.getBytes(UTF_8));
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, mac.getAlgorithm()));
        return content + "." + base64(mac.doFinal(content.getBytes(UTF_8)));
    }

    private static String base64(byte[] bytes) {
        return Base64.getUrlEncoder().withoutPadding().encodeToString(bytes);
    }
}
