// Dial prints the first line that HOST:PORT answers to a Redis PING. It ignores every proxy.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"os"
)

func main() {
	server, err := net.Dial("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprint(server, "PING\r\n")
	line, err := bufio.NewReader(server).ReadString('\n')
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(line)
}
