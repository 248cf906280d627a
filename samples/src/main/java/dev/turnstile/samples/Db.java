package dev.turnstile.samples;

import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParentCommand;

@Command(name = "db", description = "Keeps a migrated database running on loopback, until Ctrl-C.")
final class Db implements Callable<Integer> {
  @ParentCommand Samples samples;

  @Override
  public Integer call() throws InterruptedException {
    try (Venue venue = new Venue(samples.url)) {
      if (samples.url != null) {
        System.out.println("The database at --url is migrated.");
        return 0;
      }
      System.out.println(venue.url());
      System.out.println("Ctrl-C stops it and deletes its data.");
      new CountDownLatch(1).await();
    }
    return 0;
  }
}
