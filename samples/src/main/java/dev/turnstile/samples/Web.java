package dev.turnstile.samples;

import dev.turnstile.testing.JavaProcess;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParentCommand;

@Command(
    name = "web",
    description = "Runs two instances of the ticket desk on one database, until Ctrl-C.")
final class Web implements Callable<Integer> {
  @ParentCommand Samples samples;

  @Option(names = "--port", description = "The first instance's port. The second has the next.")
  int port = 8080;

  @Option(names = "--seats", description = "How many tickets there are.")
  int seats = 100_000;

  @Option(
      names = "--sale-millis",
      description = "How long a sale takes, so that a queue can be seen.")
  int saleMillis = 40;

  @Override
  public Integer call() throws InterruptedException {
    try (Venue venue = new Venue(samples.url);
        JavaProcess first = start(venue, port);
        JavaProcess second = start(venue, port + 1)) {
      awaitPort(first, port);
      awaitPort(second, port + 1);
      System.out.printf(
          "The desk is open at %s and %s%nCtrl-C closes it.%n", address(port), address(port + 1));
      return Math.max(first.waitFor(), second.waitFor());
    }
  }

  private JavaProcess start(Venue venue, int own) {
    if (isListening(own)) {
      throw new IllegalArgumentException("Port " + own + " is in use. Choose another with --port");
    }
    ProcessBuilder builder =
        new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-jar",
            Path.of(System.getProperty("samples.home"), "web", "target", "ticket-desk.jar")
                .toString(),
            "--server.port=" + own,
            "--spring.application.name=desk " + own,
            "--logging.level.root=warn",
            "--desk.seats=" + seats,
            "--desk.sale-time=" + saleMillis + "ms",
            "--desk.instances=" + address(port) + "," + address(port + 1));
    builder.environment().put("SPRING_DATASOURCE_URL", venue.url());
    return JavaProcess.start(builder.redirectOutput(ProcessBuilder.Redirect.INHERIT));
  }

  private static void awaitPort(JavaProcess instance, int port) throws InterruptedException {
    while (!isListening(port)) {
      if (ProcessHandle.of(instance.pid()).isEmpty()) {
        throw new IllegalStateException("The instance on port " + port + " did not start");
      }
      Thread.sleep(100);
    }
  }

  private static boolean isListening(int port) {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      return socket.isConnected();
    } catch (IOException e) {
      return false;
    }
  }

  private static String address(int port) {
    return "http://127.0.0.1:" + port;
  }
}
