/** Prints what a URL holds, with the JVM's own settings for proxies and trust. */
class Fetch {
	public static void main(String[] args) throws Exception {
		java.net.URI.create(args[0]).toURL().openStream().transferTo(System.out);
	}
}
