/*
 * librdkafka's mock cluster with one broker on loopback. Prints its address, then obeys one command
 * a line and answers each with "ok":
 *
 *   topic NAME PARTITIONS
 *   down, up
 *   delay MS     answers that late
 *   nameless     keeps the cluster's id out of its answers
 *   anew         becomes an empty cluster at the same address
 */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

enum { METADATA_REQUEST = 3, LAST_VERSION_WITHOUT_CLUSTER_ID = 1 };

static uint16_t port;

/* The mock can neither delete a topic nor be told its port, so this takes the place of bind. */
int bind_to_port(int socket, const struct sockaddr_in *address, socklen_t size) __asm__("bind");
__attribute__((visibility("default"))) int
bind_to_port(int socket, const struct sockaddr_in *address, socklen_t size)
{
    struct sockaddr_in chosen = *address;
    chosen.sin_port = htons(port);
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return (int)syscall(SYS_bind, socket, &chosen, size);
}

static rd_kafka_resp_err_t obey(rd_kafka_t *host, rd_kafka_mock_cluster_t **cluster, char *line)
{
    const char *verb = strsep(&line, " \n");
    if (strcmp(verb, "down") == 0)
        return rd_kafka_mock_broker_set_down(*cluster, 1);
    if (strcmp(verb, "up") == 0)
        return rd_kafka_mock_broker_set_up(*cluster, 1);
    if (strcmp(verb, "nameless") == 0)
        return rd_kafka_mock_set_apiversion(*cluster, METADATA_REQUEST, 0,
                                            LAST_VERSION_WITHOUT_CLUSTER_ID);
    if (strcmp(verb, "anew") == 0) {
        rd_kafka_mock_cluster_destroy(*cluster);
        *cluster = rd_kafka_mock_cluster_new(host, 1);
        return *cluster ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR__FAIL;
    }
    if (line && strcmp(verb, "delay") == 0)
        return rd_kafka_mock_broker_set_rtt(*cluster, 1, (int)strtol(line, NULL, 10));
    const char *name = strsep(&line, " ");
    if (!line)
        return RD_KAFKA_RESP_ERR__INVALID_ARG;
    return rd_kafka_mock_topic_create(*cluster, name, (int)strtol(line, NULL, 10), 1);
}

int main(void)
{
    char line[256];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_t *host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, line, sizeof line);
    rd_kafka_mock_cluster_t *cluster = host ? rd_kafka_mock_cluster_new(host, 1) : NULL;
    if (!cluster)
        return 1;
    const char *address = rd_kafka_mock_cluster_bootstraps(cluster);
    port = (uint16_t)strtol(strchr(address, ':') + 1, NULL, 10);
    setlinebuf(stdout);
    puts(address);
    while (fgets(line, sizeof line, stdin)) {
        rd_kafka_resp_err_t failure = obey(host, &cluster, line);
        puts(failure ? rd_kafka_err2str(failure) : "ok");
    }
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
    return 0;
}
