/* A libmodbus server: `modbus_server tcp` prints its port; `modbus_server rtu DEVICE` prints 0. It is unit 7. */
#include <arpa/inet.h>
#include <modbus.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    int tcp = argc < 3;
    modbus_t *link = tcp ? modbus_new_tcp("127.0.0.1", 0) : modbus_new_rtu(argv[2], 19200, 'N', 8, 1);
    modbus_mapping_t *map = modbus_mapping_new(32, 32, 30000, 32);
    for (int i = 0; i < 30000; i++) map->tab_registers[i] = 0x4300 + i % 200;
    uint16_t fixed[] = {0x43C3, 0x0000, 0x0000, 0x43C3, 0xFF85, 0x0008};
    memcpy(map->tab_registers + 100, fixed, sizeof fixed);
    int64_t negative = -100000, large = 5000000000;
    MODBUS_SET_INT32_TO_INT16(map->tab_input_registers, 4, negative);
    MODBUS_SET_INT64_TO_INT16(map->tab_input_registers, 6, large);
    map->tab_bits[9] = map->tab_input_bits[17] = 1;
    modbus_set_slave(link, 7);

    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    int listener = tcp ? modbus_tcp_listen(link, 1) : modbus_connect(link);
    if (listener < 0) return 1;
    if (tcp) getsockname(listener, (struct sockaddr *)&address, &size);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);

    uint8_t request[MODBUS_TCP_MAX_ADU_LENGTH];
    while (!tcp || modbus_tcp_accept(link, &listener) >= 0) {
        for (int length; (length = modbus_receive(link, request)) >= 0;)
            if (length) modbus_reply(link, request, length, map);
        if (tcp) modbus_close(link);
    }
    return 1;
}
