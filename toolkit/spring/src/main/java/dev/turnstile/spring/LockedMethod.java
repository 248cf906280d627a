package dev.turnstile.spring;

import static java.util.Objects.requireNonNull;

import dev.turnstile.Acquirable;
import dev.turnstile.JobPeriod;
import dev.turnstile.Lock;
import dev.turnstile.LockService;
import dev.turnstile.Scope;
import dev.turnstile.ScopeKind;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.KotlinDetector;
import org.springframework.core.MethodIntrospector;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.env.Environment;
import org.springframework.expression.ParseException;
import org.springframework.scheduling.annotation.Async;
import org.springframework.util.ClassUtils;

/** What a method's annotation asks for, checked at start-up. */
sealed interface LockedMethod {
  /** Results whose work goes on after the method has returned. */
  Set<String> LATER =
      Set.of(
          "java.util.concurrent.Future",
          "java.util.concurrent.CompletionStage",
          "java.util.concurrent.Callable",
          "java.util.concurrent.Flow$Publisher",
          "org.reactivestreams.Publisher",
          "java.util.stream.BaseStream",
          "org.springframework.web.context.request.async.DeferredResult",
          "org.springframework.web.context.request.async.WebAsyncTask",
          "org.springframework.web.servlet.mvc.method.annotation.ResponseBodyEmitter",
          "org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody");

  /** Null for the default. */
  @Nullable Duration patience();

  static Map<Method, LockedMethod> findIn(Class<?> type, Environment environment) {
    if (!AnnotationUtils.isCandidateClass(type, List.of(Locked.class, RunOnce.class))) {
      return Map.of();
    }
    return MethodIntrospector.selectMethods(
        type,
        (MethodIntrospector.MetadataLookup<LockedMethod>)
            method -> {
              try {
                return read(type, method, environment);
              } catch (IllegalArgumentException | ParseException e) {
                throw new IllegalStateException(
                    "Cannot lock "
                        + ClassUtils.getQualifiedMethodName(method, type)
                        + ": "
                        + e.getMessage(),
                    e);
              }
            });
  }

  private static @Nullable LockedMethod read(
      Class<?> type, Method method, Environment environment) {
    Locked locked = AnnotatedElementUtils.findMergedAnnotation(method, Locked.class);
    RunOnce once = AnnotatedElementUtils.findMergedAnnotation(method, RunOnce.class);
    if (locked == null && once == null) {
      return null;
    }
    int modifiers = method.getModifiers();
    require(
        !Modifier.isPrivate(modifiers)
            && !Modifier.isStatic(modifiers)
            && !Modifier.isFinal(modifiers)
            && !Modifier.isFinal(type.getModifiers()),
        "a proxy cannot stand before a private, static or final method, or a final class");
    boolean async =
        AnnotatedElementUtils.hasAnnotation(method, Async.class)
            || AnnotatedElementUtils.hasAnnotation(type, Async.class);
    require(
        async || !(isLater(method.getReturnType()) || KotlinDetector.isSuspendingFunction(method)),
        "its result would outlive the lock. Return a finished value, or add @Async so that the other thread takes the lock");
    if (once == null) {
      return new Plain(method, requireNonNull(locked), environment);
    }
    require(locked == null, "@RunOnce takes a lock of its own, so leave out @Locked");
    require(
        !method.getReturnType().isPrimitive() || method.getReturnType() == void.class,
        "a method that may be skipped cannot return a primitive");
    return new Once(
        once.name().isEmpty()
            ? type.getSimpleName() + "." + method.getName()
            : environment.resolveRequiredPlaceholders(once.name()),
        SchedulePeriods.of(method, environment),
        parseWait(once.waitFor(), environment));
  }

  private static boolean isLater(@Nullable Class<?> type) {
    return type != null
        && (LATER.contains(type.getName())
            || isLater(type.getSuperclass())
            || Stream.of(type.getInterfaces()).anyMatch(LockedMethod::isLater));
  }

  private static @Nullable Duration parseWait(String text, Environment environment) {
    Duration wait =
        text.isEmpty()
            ? null
            : DurationStyle.detectAndParse(environment.resolveRequiredPlaceholders(text));
    require(wait == null || !wait.isNegative(), "its wait is negative");
    return wait;
  }

  static void require(boolean fine, String otherwise) {
    if (!fine) {
      throw new IllegalArgumentException(otherwise);
    }
  }

  /** A {@link RunOnce} method. */
  record Once(String name, JobPeriod period, @Nullable Duration patience) implements LockedMethod {}

  /** A {@link Locked} method. */
  final class Plain implements LockedMethod {
    private final Locked locked;
    private final @Nullable NamePart id;
    private final @Nullable NamePart name;
    private final @Nullable Duration patience;
    private final Class<?> resultType;

    private Plain(Method method, Locked locked, Environment environment) {
      this.locked = locked;
      this.id = locked.id().isEmpty() ? null : new NamePart(locked.id(), method, environment);
      this.name = locked.name().isEmpty() ? null : new NamePart(locked.name(), method, environment);
      this.patience = parseWait(locked.waitFor(), environment);
      this.resultType = method.getReturnType();
      require(
          id == null || locked.scope() != ScopeKind.SCRIPT, "an id needs scope = DOCUMENT or USER");
      require(
          locked.permits() == 0 || (locked.permits() > 0 && name != null && !locked.shared()),
          "permits must be positive, with a name and not shared");
      require(
          !skipsWhenBusy()
              || !resultType.isPrimitive()
              || resultType == void.class
              || resultType == boolean.class,
          "it has no " + resultType + " to return when it is skipped");
    }

    @Override
    public @Nullable Duration patience() {
      return patience;
    }

    boolean skipsWhenBusy() {
      return locked.whenBusy() == Locked.WhenBusy.SKIP;
    }

    @Nullable Object skipResult() {
      if (resultType == boolean.class || resultType == Boolean.class) {
        return false;
      }
      return resultType == Optional.class ? Optional.empty() : null;
    }

    Acquirable resolve(LockService locks, @Nullable Object[] arguments) {
      List<Scope> scopes =
          id == null
              ? List.of(ambientScope(locks))
              : id.evaluate(arguments).stream()
                  .map(locked.scope() == ScopeKind.USER ? locks::user : locks::document)
                  .toList();
      List<String> names = name == null ? null : name.evaluate(arguments);
      if (names != null && locked.permits() > 0) {
        require(scopes.size() == 1 && names.size() == 1, "A semaphore needs one id and one name");
        return scopes.get(0).semaphore(names.get(0), locked.permits());
      }
      List<Lock> all = new ArrayList<>(1);
      for (Scope scope : scopes) {
        all.addAll(
            names == null ? List.of(scope.lock()) : names.stream().map(scope::lock).toList());
      }
      Lock lock = all.size() == 1 ? all.get(0) : locks.all(all);
      return locked.shared() ? lock.shared() : lock;
    }

    private Scope ambientScope(LockService locks) {
      return switch (locked.scope()) {
        case SCRIPT -> locks.script();
        case USER -> locks.currentUser();
        case DOCUMENT ->
            Optional.ofNullable(locks.currentDocument())
                .orElseThrow(
                    () ->
                        new IllegalStateException(
                            "There is no current document. Give @Locked an id"));
      };
    }
  }
}
