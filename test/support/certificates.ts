import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { provide } from "./conda.js";

/** Makes an authority in `dir`, with a certificate for servers at 127.0.0.1 and one for clients. */
export async function makeCertificates(dir) {
  const openssl = await provide("openssl");
  const caFile = join(dir, "authority.crt");
  const issue = (name, ...flags) => {
    const [certFile, keyFile] = [join(dir, `${name}.crt`), join(dir, `${name}.key`)];
    const request = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1".split(" ");
    const files = ["-subj", `/CN=${name}`, "-out", certFile, "-keyout", keyFile];
    execFileSync(openssl, [...request, ...files, ...flags], { stdio: "pipe" });
    return { caFile, certFile, keyFile };
  };
  const signed = ["-CA", caFile, "-CAkey", issue("authority").keyFile, "-addext", "basicConstraints=CA:FALSE"];
  return {
    server: issue("server", ...signed, "-addext", "subjectAltName=IP:127.0.0.1"),
    client: issue("client", ...signed),
    /** Signed by nobody that the servers know. */
    stranger: issue("stranger"),
  };
}
