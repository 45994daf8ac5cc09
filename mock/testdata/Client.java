import static com.github.tomakehurst.wiremock.client.WireMock.*;

import com.github.tomakehurst.wiremock.client.VerificationException;
import com.github.tomakehurst.wiremock.common.InvalidInputException;
import com.github.tomakehurst.wiremock.stubbing.StubImport;
import com.github.tomakehurst.wiremock.stubbing.StubMapping;
import java.net.URI;
import java.net.http.*;

/** Drives a mock on the given port with WireMock's own client, and prints what it sees. */
public class Client {
    static final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    static String base;

    static String send(String path, String body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(base + path)).POST(HttpRequest.BodyPublishers.ofString(body)).build();
        var response = http.send(request, HttpResponse.BodyHandlers.ofString());
        return response.statusCode() == 404 ? "404" : response.body();
    }

    static void show(String what, Object value) {
        System.out.println("saw " + what + ": " + value);
    }

    public static void main(String[] args) throws Exception {
        base = "http://127.0.0.1:" + args[0];
        configureFor("127.0.0.1", Integer.parseInt(args[0]));
        StubMapping stub = stubFor(post(urlPathEqualTo("/pay")).withRequestBody(matchingJsonPath("$.sum", equalTo("5"))).willReturn(okJson("{}")));
        show("stub", send("/pay?a=1", "{\"sum\":5}") + " " + send("/pay", "{\"sum\":6}"));
        verify(1, postRequestedFor(urlPathEqualTo("/pay")).withQueryParam("a", equalTo("1")));
        try {
            verify(3, postRequestedFor(urlPathEqualTo("/pay")));
        } catch (VerificationException e) {
            show("verify", "failed");
        }
        show("find", findAll(postRequestedFor(urlEqualTo("/pay"))).get(0).getBodyAsString());
        show("events", getAllServeEvents().size() + " " + getAllServeEvents().get(1).getStubMapping().getId().equals(stub.getId()));
        show("unmatched", findUnmatchedRequests().size());
        editStub(post("/pay").withId(stub.getId()).willReturn(ok("edited")));
        show("edit", send("/pay", "") + " " + listAllStubMappings().getMappings().size());
        removeStub(stub);
        show("remove", send("/pay", ""));
        stubFor(post("/m").withMetadata(java.util.Map.of("suite", "a")).willReturn(ok("m")));
        show("metadata", findStubsByMetadata(matchingJsonPath("$.suite", equalTo("a"))).size() + send("/m", ""));
        removeStubsByMetadata(matchingJsonPath("$.suite"));
        importStubs(StubImport.stubImport()
            .stub(post("/s").inScenario("s").whenScenarioStateIs("Started").willSetStateTo("b").willReturn(ok("a")))
            .stub(post("/s").inScenario("s").whenScenarioStateIs("b").willReturn(ok("b"))).build());
        show("scenario", send("/m", "") + send("/s", "") + send("/s", "") + " " + getAllScenarios().get(0).getState());
        resetAllScenarios();
        show("scenario reset", send("/s", ""));
        resetAllRequests();
        show("requests reset", getAllServeEvents().size());
        try {
            stubFor(post("/x").andMatching("mine").willReturn(ok()));
        } catch (InvalidInputException e) {
            show("refused", e.getErrors().first().getTitle());
        }
        reset();
        show("reset", send("/s", ""));
    }
}
