/*
 * Prints the Authorization header of a request:
 * sign METHOD PATH BODY TIME REGION SERVICE KEY_ID SECRET [header|query NAME VALUE]...
 */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/aws/sigv4.h"
#include "proto/percent.h"

enum { FIXED_ARGUMENTS = 9, MAX_PAIRS = 16 };

int main(int argc, char **argv)
{
    if (argc < FIXED_ARGUMENTS || argc > FIXED_ARGUMENTS + 3 * MAX_PAIRS)
        return 2;
    struct string_pair headers[MAX_PAIRS];
    struct string_pair parameters[MAX_PAIRS];
    size_t header_count = 0;
    size_t parameter_count = 0;
    for (int i = FIXED_ARGUMENTS; i + 2 < argc; i += 3) {
        struct string_pair pair = {argv[i + 1], argv[i + 2]};
        if (strcmp(argv[i], "header") == 0)
            headers[header_count++] = pair;
        else
            parameters[parameter_count++] = pair;
    }

    struct buffer path = {0};
    struct buffer query = {0};
    struct buffer authorization = {0};
    char hash[SHA256_HEX_SIZE];
    percent_append_encoded(&path, text_of(argv[2]), true);
    sigv4_append_query(&query, parameters, parameter_count);
    struct sigv4_request request = {
        .method = argv[1],
        .path = buffer_string(&path),
        .query = buffer_string(&query),
        .headers = {headers, header_count},
        .payload_hash = sigv4_hash(hash, text_of(argv[3])),
        .time = argv[4],
        .region = argv[5],
        .service = argv[6],
        .key_id = argv[7],
        .secret = argv[8],
    };
    sigv4_append_authorization(&authorization, &request);
    bool printed = buffer_string(&authorization) && puts(authorization.data) >= 0;
    buffer_free(&path);
    buffer_free(&query);
    buffer_free(&authorization);
    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}
