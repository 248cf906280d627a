package dev.turnstile.samples.web;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.turnstile.testing.PgBouncer;
import dev.turnstile.testing.Prerequisites;
import dev.turnstile.testing.TestDatabase;
import dev.turnstile.testing.TurnstileExtension;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.openqa.selenium.By;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;

@ExtendWith(TurnstileExtension.class)
class TicketDeskTest {
  @Test
  void fiftySeatsAreSoldOnceEachThoughAnInstanceIsKilled(TestDatabase db) throws Exception {
    rush(db, db.url());
  }

  @Test
  void andSoThroughPgBouncerInTransactionMode(TestDatabase db) throws Exception {
    db.execute("drop schema turnstile cascade");
    try (PgBouncer pooler = new PgBouncer(db, "transaction")) {
      rush(db, pooler.url());
      db.assertNoLeaks();
    }
  }

  private static void rush(TestDatabase db, String url) throws Exception {
    List<Integer> ports = Instance.twoFreePorts();
    ExecutorService buyers = Executors.newFixedThreadPool(100);
    try (Instance doomed =
            new Instance(ports.get(0), url, "--desk.seats=50", "--desk.sale-time=20ms");
        Instance survivor =
            new Instance(ports.get(1), url, "--desk.seats=50", "--desk.sale-time=20ms")) {
      doomed.awaitStart();
      survivor.awaitStart();
      AtomicInteger retries = new AtomicInteger();
      List<Future<HttpResponse<String>>> replies =
          IntStream.range(0, 400)
              .mapToObj(
                  request ->
                      buyers.submit(
                          () -> {
                            String order =
                                "{\"requestId\": \"r%d\", \"user\": \"buyer\"}"
                                    .formatted(request / 2);
                            try {
                              return (request % 2 == 0 ? doomed : survivor).buy(order);
                            } catch (IOException gone) {
                              retries.incrementAndGet();
                              return survivor.buy(order);
                            }
                          }))
              .toList();
      Awaitility.await()
          .pollInterval(ofMillis(5))
          .atMost(ofSeconds(60))
          .until(() -> db.number("select count(*) from ticket") >= 15);
      doomed.process.kill();
      assertThat(db.number("select count(*) from ticket")).as("sold at the kill").isLessThan(50);

      Map<String, String> told = new TreeMap<>();
      for (int buyer = 0; buyer < 200; buyer++) {
        HttpResponse<String> first = replies.get(2 * buyer).get();
        assertThat(first.statusCode()).isIn(200, 409);
        assertThat(replies.get(2 * buyer + 1).get().body()).isEqualTo(first.body());
        if (first.statusCode() == 200) {
          told.put("r" + buyer, "r" + buyer + first.body());
        }
      }
      assertThat(retries).hasPositiveValue();
      assertThat(db.column("select number from ticket order by number"))
          .isEqualTo(IntStream.rangeClosed(1, 50).mapToObj(Integer::toString).toList());
      assertThat(db.column("select format('%s{\"number\":%s}', request_id, number) from ticket"))
          .containsExactlyInAnyOrderElementsOf(told.values());
      for (String bad :
          List.of("{}", "{\"requestId\": \"r\", \"user\": \"\\u0000\"}", "not json")) {
        assertThat(survivor.buy(bad).statusCode()).isEqualTo(400);
      }
    } finally {
      buyers.shutdownNow();
    }
  }

  @Test
  void thePageSellsShowsTheQueueAndTreatsMarkupAsText(TestDatabase db) throws Exception {
    ChromeOptions options =
        new ChromeOptions()
            .setBinary(Prerequisites.program("chromium"))
            .addArguments(
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--window-size=1000,850");
    if (System.getProperty("user.name").equals("root")) {
      options.addArguments("--no-sandbox");
    }
    ChromeDriverService driver =
        new ChromeDriverService.Builder()
            .usingDriverExecutable(new File(Prerequisites.program("chromedriver")))
            .build();
    List<Integer> ports = Instance.twoFreePorts();
    String[] settings = {
      "--desk.seats=50",
      "--desk.sale-time=100ms",
      "--desk.instances=http://127.0.0.1:%d,http://127.0.0.1:%d"
          .formatted(ports.get(0), ports.get(1))
    };
    try (Instance first = new Instance(ports.get(0), db.url(), settings);
        Instance second = new Instance(ports.get(1), db.url(), settings)) {
      ChromeDriver browser = new ChromeDriver(driver, options);
      try {
        first.awaitStart();
        second.awaitStart();
        usePage(browser, first.address);
      } finally {
        browser.quit();
      }
    }
    assertThat(db.number("select count(*) from ticket")).isEqualTo(31);
  }

  private static void usePage(ChromeDriver browser, URI address) throws IOException {
    String markup = "<img src=x onerror=alert(1)><b>Ann</b>";
    browser.get(address.toString());
    browser.findElement(By.id("user")).sendKeys(markup);
    browser.findElement(By.cssSelector("#buy button")).click();
    browser.findElement(By.cssSelector("#buy button")).click();
    awaitText(browser, "receipt", "Ticket 1 is for " + markup);
    awaitText(browser, "latest", markup);
    assertThat(browser.findElements(By.tagName("img"))).isEmpty();

    browser.findElement(By.id("burst")).click();
    awaitText(browser, "latest", "No. 4");
    awaitText(browser, "holder", "desk ");
    awaitText(browser, "queue", "desk ");
    Files.write(Path.of("target", "ticket-desk.png"), browser.getScreenshotAs(OutputType.BYTES));
    awaitText(browser, "outcome", "60 requests to 2 instances gave 30 tickets; 0 refused");
    awaitText(browser, "stock", "31 of 50 seats sold");
  }

  private static void awaitText(ChromeDriver browser, String id, String text) {
    Awaitility.await()
        .atMost(ofSeconds(30))
        .untilAsserted(() -> assertThat(browser.findElement(By.id(id)).getText()).contains(text));
  }
}
