package dev.turnstile.samples.web;

import static java.time.Duration.ofSeconds;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.springframework.stereotype.Component;

/** Sends a crowd of buyers, each of whom submits twice, to all instances at once. */
@Component
class Burst {
  private static final int BUYERS = 30;

  record Result(int requests, int instances, long tickets, long refused) {}

  private final HttpClient http =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private final List<URI> configured;

  Burst(TicketDeskApplication.Settings settings) {
    this.configured = settings.instances();
  }

  Result send(int ownPort) {
    List<URI> instances =
        configured.isEmpty() ? List.of(URI.create("http://127.0.0.1:" + ownPort)) : configured;
    List<CompletableFuture<Optional<String>>> replies = new ArrayList<>();
    for (int buyer = 1; buyer <= BUYERS; buyer++) {
      String order =
          "{\"requestId\": \"%s\", \"user\": \"Buyer %d\"}".formatted(UUID.randomUUID(), buyer);
      replies.add(post(instances.get(buyer % instances.size()), order));
      replies.add(post(instances.get((buyer + 1) % instances.size()), order));
    }
    List<String> receipts = replies.stream().flatMap(reply -> reply.join().stream()).toList();
    return new Result(
        replies.size(),
        instances.size(),
        receipts.stream().distinct().count(),
        replies.size() - receipts.size());
  }

  private CompletableFuture<Optional<String>> post(URI instance, String order) {
    HttpRequest request =
        HttpRequest.newBuilder(instance.resolve("/api/tickets"))
            .timeout(ofSeconds(30))
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(order))
            .build();
    return http.sendAsync(request, HttpResponse.BodyHandlers.ofString())
        .handle(
            (reply, failure) ->
                failure == null && reply.statusCode() == 200
                    ? Optional.of(reply.body())
                    : Optional.empty());
  }
}
