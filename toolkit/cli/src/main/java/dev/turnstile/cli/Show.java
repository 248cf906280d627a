package dev.turnstile.cli;

import dev.turnstile.LockName;
import dev.turnstile.LockService;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "show", description = "Shows who holds and awaits a lock.")
final class Show extends Subcommand implements Runnable {
  @Parameters(paramLabel = "LOCK")
  LockName name;

  @Mixin Output output = new Output();

  @Override
  public void run() {
    try (LockService locks = main.database.open(name.script())) {
      LockTable.print(locks.inspector().show(name), output, name + " is free");
    }
  }
}
