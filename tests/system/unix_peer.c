/*
 * A static client and server of Unix sockets, for images and guests: unix_peer VERB PATH [OTHER].
 * It prints what happened.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    ROUNDS = 3000
};

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = address_of(path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 2 * ROUNDS) < 0)
        exit(2);
    return fd;
}

static int send_by_connection(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int sent = connect(fd, (const struct sockaddr *)address, sizeof *address) == 0 &&
               write(fd, "token", 5) == 5;
    close(fd);
    return sent;
}

static int send_datagram(int fd, const struct sockaddr_un *address)
{
    return sendto(fd, "token", 5, 0, (const struct sockaddr *)address, sizeof *address) == 5;
}

/* As ssh-agent and gpg do, it lets nobody trace it. */
static int use_own(const char *path)
{
    struct sockaddr_un address = address_of(path);
    char got[8] = "";
    int listener = listen_at(path), pair[2];
    prctl(PR_SET_DUMPABLE, 0);
    if (!send_by_connection(&address) || read(accept(listener, NULL, NULL), got, 5) != 5)
        return 0;
    return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0 && write(pair[0], got, 5) == 5 &&
           read(pair[1], got, sizeof got) == 5;
}

static struct sockaddr_un shared, both[2];

static void *flip(void *unused)
{
    for (long i = 0; i < 2000000000; i++) {
        memcpy(&shared, &both[i & 1], sizeof shared);
        __asm__ volatile("" ::: "memory");
    }
    return unused;
}

/* Another thread changes the address while each call is made. */
static int connect_while_changing(const char *path, const char *own)
{
    pthread_t thread;
    int sent = 0;
    listen_at(own);
    both[0] = address_of(path);
    both[1] = address_of(own);
    pthread_create(&thread, NULL, flip, NULL);
    for (int i = 0; i < ROUNDS; i++)
        sent |= send_by_connection(&shared);
    return sent;
}

static int serve(const char *path)
{
    char got[8] = "";
    int listener = listen_at(path);
    alarm(120);
    while (read(accept(listener, NULL, NULL), got, 5) == 5 && puts(got) >= 0)
        fflush(stdout);
    return 0;
}

static int act(const char *verb, char **paths)
{
    struct sockaddr_un address = address_of(paths[0]);
    int pair[2];
    if (strcmp(verb, "connect") == 0)
        return send_by_connection(&address);
    if (strcmp(verb, "datagram") == 0)
        return send_datagram(socket(AF_UNIX, SOCK_DGRAM, 0), &address) |
               send_datagram(socket(AF_UNIX, SOCK_RAW, 0), &address) |
               (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0 && send_datagram(pair[0], &address));
    if (strcmp(verb, "own") == 0)
        return use_own(paths[0]);
    if (strcmp(verb, "changing") == 0)
        return connect_while_changing(paths[0], paths[1]);
    return serve(paths[0]);
}

int main(int argc, char **argv)
{
    return argc < 3 || printf("%s %s\n", argv[1], act(argv[1], argv + 2) ? "worked" : "failed") < 0;
}
