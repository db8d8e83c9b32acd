import java.util.ArrayList;
import java.util.List;

/** Leaks an array for each request until it is killed. The arguments are the rate in MiB a second, and "inlined" to leak from a tiny method. */
public class Sessions {
    static final int BYTES = 37 * 2048;
    static final List<byte[]> kept = new ArrayList<>();

    static boolean checkToken(int number) {
        return Integer.toString(number).length() > 0;
    }

    static void rememberSession(int number) {
        byte[] state = new byte[BYTES];
        for (int i = 0; i < 4; i++) {
            state[i] = (byte) (number >> 8 * i);
        }
        kept.add(state);
    }

    // The JVM compiles this one into its caller.
    static void rememberBlank() {
        kept.add(new byte[BYTES]);
    }

    static void handleRequest(int number, boolean inlined) {
        if (checkToken(number) && inlined) {
            rememberBlank();
        } else {
            rememberSession(number);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        long interval = (long) (1e9 * BYTES / (Double.parseDouble(args[0]) * (1 << 20)));
        long due = System.nanoTime();
        for (int number = 0; ; number++) {
            handleRequest(number, args.length > 1);
            due += interval;
            Thread.sleep(Math.max(0, (due - System.nanoTime()) / 1_000_000));
        }
    }
}
