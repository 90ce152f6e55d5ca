// Reads a target from our server over an encrypted channel, tries to write it, and prints what it saw as JSON:
// node opcua_client.js PORT PKI_FOLDER TARGET USER PASSWORD
const opcua = require("node-opcua");

async function main(port, folder, target, userName, password) {
  const client = opcua.OPCUAClient.create({
    securityMode: opcua.MessageSecurityMode.SignAndEncrypt,
    securityPolicy: opcua.SecurityPolicy.Basic256Sha256,
    endpointMustExist: false,
    connectionStrategy: { maxRetry: 0 },
    clientCertificateManager: new opcua.OPCUACertificateManager({
      rootFolder: folder,
      automaticallyAcceptUnknownCertificate: true,
    }),
  });
  await client.connect(`opc.tcp://127.0.0.1:${port}`);
  const login = { type: opcua.UserTokenType.UserName, userName, password };
  const session = await client.createSession(login);
  const space = (await session.readNamespaceArray()).indexOf("urn:plantgate:estimates");
  const nodeId = (name) => `ns=${space};s=${target}.${name}`;
  const attributeId = opcua.AttributeIds.Value;
  const seen = {};

  const value = { value: { dataType: "Double", value: 99 } };
  seen.write = await session.write({ nodeId: nodeId("Estimate"), attributeId, value }).then(
    (status) => status.name,
    (error) => error.message,
  );
  for (const reference of (await session.browse(nodeId(""))).references) {
    const read = await session.read({ nodeId: reference.nodeId, attributeId });
    seen[reference.browseName.name] = [read.value.value, read.statusCode.name];
  }
  const path = await session.translateBrowsePath(opcua.makeBrowsePath(nodeId("Estimate"), ".EngineeringUnits"));
  const units = (await session.read({ nodeId: path.targets[0].targetId, attributeId })).value.value;
  seen.units = [units.displayName.text, units.unitId === opcua.standardUnits.percent.unitId];
  const wrong = client.createSession({ ...login, password: "wrong" });
  seen.wrongPassword = await wrong.then(() => "let in", (error) => error.message);

  console.log(`seen ${JSON.stringify(seen)}`);
  await session.close();
  await client.disconnect();
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exit(1);
});
